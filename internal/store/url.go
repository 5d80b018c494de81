package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"unicode"
)

const (
	s3Scheme = "s3://"
	windows  = runtime.GOOS == "windows"
)

var (
	// A scheme has two letters or more, which tells it from a drive.
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+):[/\\]`)
	drivePattern  = regexp.MustCompile(`^/?[A-Za-z]:([/\\]|$)`)
	bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
)

// Clean turns a location, as a person or a catalog wrote it, into a URL. Nothing is unescaped: Hive names a folder
// "at=10%3A30" with those very characters. Spaces at the end are kept, since "p=a " is another folder than "p=a".
func Clean(location string) (string, error) {
	location = strings.TrimRight(strings.TrimLeftFunc(location, unicode.IsSpace), "\r\n")
	switch {
	case location == "":
		return "", errors.New("the location is empty: give s3://bucket/folder or a local path")
	case strings.ContainsRune(location, 0):
		return "", errors.New("the location holds a NUL character")
	case strings.HasPrefix(location, "arn:"):
		return "", errors.New("the location is an ARN: write it as s3://bucket/folder")
	}
	match := schemePattern.FindStringSubmatch(location)
	if match == nil {
		return cleanPath(location)
	}
	rest := location[len(match[1])+1:]
	switch scheme := strings.ToLower(match[1]); scheme {
	case "s3", "s3a", "s3n":
		return cleanS3(location, rest)
	case "file":
		return cleanFileURL(rest)
	default:
		// The rest of the URL is left out because it may hold a password or a token.
		return "", fmt.Errorf("%s:// locations are not supported: give s3://bucket/folder or a local path", scheme)
	}
}

func cleanS3(location, rest string) (string, error) {
	rest, ok := strings.CutPrefix(rest, "//")
	if bucket, _, _ := strings.Cut(rest, "/"); !ok || !bucketPattern.MatchString(bucket) {
		return "", errors.New("an S3 location is s3://bucket/folder, with only letters, digits, dots, hyphens and " +
			"underscores in the bucket's name, and no credentials")
	}
	if !IsS3(location) {
		location = s3Scheme + rest
	}
	return strings.TrimRight(location, "/"), nil // Most are clean already, and then take no more memory.
}

func cleanFileURL(rest string) (string, error) {
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		host, path, _ := strings.Cut(after, "/")
		switch {
		case drivePattern.MatchString(after):
			rest = after
		case host == "" || strings.EqualFold(host, "localhost"):
			rest = "/" + path
		default:
			return "", errors.New("a file:// location cannot name a host: write file:///absolute/path, or a plain path")
		}
	}
	return cleanPath(rest)
}

func cleanPath(path string) (string, error) {
	switch {
	case drivePattern.MatchString(path):
		if !windows {
			return "", fmt.Errorf("%s is on a Windows drive, and this system has none: use a relative path", path)
		}
		path = strings.TrimPrefix(path, "/")
	case path == "~" || strings.HasPrefix(path, "~/"):
		return "", fmt.Errorf("the ~ in %s is not expanded: use pathexpand() or the full path", path)
	case !strings.HasPrefix(path, "/"):
		// A relative path that was written on Windows names the same folder everywhere.
		path = strings.ReplaceAll(path, `\`, "/")
	}
	absolute, err := filepath.Abs(followParents(path))
	if err != nil {
		return "", fmt.Errorf("resolving %s: %w", path, err)
	}
	if filepath.Dir(absolute) == absolute {
		return "", fmt.Errorf("%s is the root of a disk: name a folder on it", path)
	}
	return filepath.ToSlash(absolute), nil
}

// Join puts a slash between base and each part that is not empty. It never resolves "..".
func Join(base string, parts ...string) string {
	for _, part := range parts {
		if part != "" {
			base += "/" + part
		}
	}
	return base
}

// Rel returns the part of url below folder, which is empty if they are equal. It reports false if url is elsewhere,
// or could get elsewhere through a ".." segment.
func Rel(folder, url string) (string, bool) {
	if url == folder {
		return "", true
	}
	rest, ok := strings.CutPrefix(url, folder+"/")
	if !ok || climbs(rest) {
		return "", false
	}
	return rest, true
}

// Within reports whether url is folder or lies below it.
func Within(url, folder string) bool {
	_, ok := Rel(folder, url)
	return ok
}

// Dir returns the folder that holds url. A bucket is its own folder, and so is the top of a disk.
func Dir(url string) string {
	root := Root(url)
	return url[:max(strings.LastIndexByte(url, '/'), len(root))]
}

// Base returns the last segment of url.
func Base(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }

// IsS3 reports whether url is in S3 rather than on a disk.
func IsS3(url string) bool { return strings.HasPrefix(url, s3Scheme) }

// Root returns "s3://bucket", or "" on a disk.
func Root(url string) string {
	if !IsS3(url) {
		return ""
	}
	bucket, _, _ := strings.Cut(url[len(s3Scheme):], "/")
	return url[:len(s3Scheme)+len(bucket)]
}

var errClimbs = errors.New(`a path may not hold a ".." segment`)

func climbs(url string) bool {
	return strings.Contains("/"+filepath.ToSlash(url)+"/", "/../")
}
