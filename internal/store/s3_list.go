package store

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

// List implements Store. An object that Intelligent-Tiering has archived looks like any other in a listing.
func (s *S3) List(ctx context.Context, folder string) (_ []Object, err error) {
	defer describe(&err, "listing", folder)
	objects, err := s.listKeys(ctx, folder)
	return slices.DeleteFunc(objects, isMarker), err
}

// isMarker is true of the key that some tools make to stand for a folder.
func isMarker(o Object) bool { return strings.HasSuffix(o.URL, "/") }

func (s *S3) listKeys(ctx context.Context, folder string) ([]Object, error) {
	if _, err := folderAddress(folder); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	l := &listing{store: s, group: group}
	group.Go(func() error { return l.walk(ctx, folder+"/") })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	objects := slices.Concat(l.pages...)
	sortObjects(objects)
	return objects, nil
}

// page is one reply. Its folders end in a slash.
type page struct {
	objects []Object
	folders []string
	more    bool
}

func listInput(prefix string) *s3.ListObjectsV2Input {
	root := Root(prefix)
	return &s3.ListObjectsV2Input{
		Bucket:                   new(root[len(s3Scheme):]),
		Prefix:                   new(prefix[len(root)+1:]),
		EncodingType:             types.EncodingTypeUrl, // XML cannot carry every character that a key can.
		OptionalObjectAttributes: []types.OptionalObjectAttributes{types.OptionalObjectAttributesRestoreStatus},
	}
}

// pages lists the URLs that start with prefix, until visit returns false.
func (s *S3) pages(ctx context.Context, prefix string, delimiter *string, visit func(page) bool) error {
	root, in := Root(prefix), listInput(prefix)
	in.Delimiter = delimiter
	for {
		out, err := call(ctx, s, in.Bucket, 0, s.client.ListObjectsV2, in)
		if err != nil {
			return err
		}
		if err := decodeKeys(out); err != nil {
			return err
		}
		p := page{objects: make([]Object, 0, len(out.Contents)), more: aws.ToBool(out.IsTruncated)}
		for _, item := range out.Contents {
			p.objects = append(p.objects, s.listedObject(root, item))
		}
		for _, folder := range out.CommonPrefixes {
			p.folders = append(p.folders, root+"/"+aws.ToString(folder.Prefix))
		}
		if !visit(p) || !p.more {
			return nil
		}
		if next := aws.ToString(out.NextContinuationToken); next == "" || next == aws.ToString(in.ContinuationToken) {
			return errors.New("the server cut the listing short and gave no way to go on")
		}
		in.ContinuationToken = out.NextContinuationToken
	}
}

func decodeKeys(out *s3.ListObjectsV2Output) (err error) {
	if out.EncodingType != types.EncodingTypeUrl {
		return nil
	}
	decode := func(key *string) *string {
		text, keyErr := url.QueryUnescape(aws.ToString(key))
		err = cmp.Or(err, keyErr)
		return &text
	}
	for i, item := range out.Contents {
		out.Contents[i].Key = decode(item.Key)
	}
	for i, folder := range out.CommonPrefixes {
		out.CommonPrefixes[i].Prefix = decode(folder.Prefix)
	}
	return err
}

func (s *S3) listedObject(root string, item types.Object) Object {
	status := item.RestoreStatus
	restored := status != nil && status.RestoreExpiryDate != nil && !aws.ToBool(status.IsRestoreInProgress)
	o := Object{
		URL:      root + "/" + aws.ToString(item.Key),
		Size:     aws.ToInt64(item.Size),
		Version:  strings.Clone(versionOf(item.ETag)), // Without its quotes it takes a third less memory.
		Modified: aws.ToTime(item.LastModified),
		Archived: isArchiveClass(types.StorageClass(item.StorageClass)) && !restored,
	}
	s.headers.noteListed(o, types.StorageClass(item.StorageClass))
	return o
}

// listing reads a large folder as several prefixes at once. It does not split by ranges of keys, which would lose
// some on a server that orders them in its own way.
type listing struct {
	store *S3
	group *errgroup.Group

	mu    sync.Mutex
	pages [][]Object
}

func (l *listing) add(objects []Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pages = append(l.pages, objects)
}

// samplePages is how far a folder is read in order before it is split instead.
const samplePages = 3

// sample lists the start of what lies in a folder under a prefix. If that is all, or if there is no use in splitting it,
// it gives every object and no subfolders. Otherwise it gives only how many subfolders the sample reached.
func (l *listing) sample(ctx context.Context, folder, prefix string) (objects []Object, subfolders int, err error) {
	seen := map[string]bool{}
	pages, split := 0, false
	err = l.store.pages(ctx, prefix, nil, func(p page) bool {
		objects = append(objects, p.objects...)
		for _, o := range p.objects {
			if name, ok := subfolder(folder, o); ok {
				seen[name] = true
			}
		}
		pages++
		split = p.more && pages == samplePages && len(seen) > 0 && l.store.parallelism > 1
		return !split
	})
	if split {
		return nil, len(seen), err
	}
	return objects, 0, err
}

// walk lists everything below a folder, which ends in a slash.
func (l *listing) walk(ctx context.Context, folder string) error {
	objects, sampled, err := l.sample(ctx, folder, folder)
	if err != nil || sampled == 0 {
		l.add(objects)
		return err
	}
	return l.split(ctx, folder, sampled)
}

func subfolder(folder string, o Object) (string, bool) {
	name, _, ok := strings.Cut(strings.TrimPrefix(o.URL, folder), "/")
	return name, ok
}

// split takes a folder's own objects, then lists its subfolders in batches that share the start of their name.
func (l *listing) split(ctx context.Context, folder string, sampled int) error {
	var subfolders []string
	err := l.store.pages(ctx, folder, new("/"), func(p page) bool {
		l.add(slices.DeleteFunc(p.objects, func(o Object) bool { _, deeper := subfolder(folder, o); return deeper }))
		subfolders = append(subfolders, p.folders...)
		return true
	})
	if err != nil {
		return err
	}
	slices.Sort(subfolders)
	subfolders = slices.DeleteFunc(slices.Compact(subfolders), func(name string) bool { return name == folder })
	l.spread(ctx, folder, subfolders, sampled)
	return nil
}

// fairSample is the least number of subfolders from which the size of the others is judged. A work folder comes first
// in a table, and is as large as all the partitions together.
const fairSample = 4

// spread starts listing subfolders, of which a sample has reached so many.
func (l *listing) spread(ctx context.Context, folder string, subfolders []string, sampled int) {
	size := 2*sampled - 1
	if sampled < fairSample {
		size = max(len(subfolders)-1, 1)
	}
	addDeeper := func(objects []Object) {
		l.add(slices.DeleteFunc(objects, func(o Object) bool { _, deeper := subfolder(folder, o); return !deeper }))
	}
	for _, batch := range batches(subfolders, size) {
		l.group.Go(func() error {
			if len(batch) == 1 {
				return l.walk(ctx, batch[0])
			}
			if sampled >= fairSample {
				return l.store.pages(ctx, commonPrefix(batch), nil, func(p page) bool {
					addDeeper(p.objects)
					return true
				})
			}
			objects, reached, err := l.sample(ctx, folder, commonPrefix(batch))
			addDeeper(objects)
			if err == nil && reached > 0 {
				l.spread(ctx, folder, batch, reached)
			}
			return err
		})
	}
}

// batches cuts sorted names, none the start of another, so that no batch's common prefix starts a name in another.
func batches(names []string, size int) [][]string {
	if len(names) == 0 {
		return nil
	}
	if len(names) <= size {
		return [][]string{names}
	}
	var result [][]string
	for shared := len(commonPrefix(names)); len(names) > 0; {
		_, width := utf8.DecodeRuneInString(names[0][shared:])
		n := 1
		for n < len(names) && strings.HasPrefix(names[n], names[0][:shared+width]) {
			n++
		}
		result = append(result, batches(names[:n], size)...)
		names = names[n:]
	}
	return result
}

// commonPrefix takes sorted names, and does not cut a character in two.
func commonPrefix(names []string) string {
	first, last := names[0], names[len(names)-1]
	n := 0
	for n < len(first) {
		_, width := utf8.DecodeRuneInString(first[n:])
		if !strings.HasPrefix(last[n:], first[n:n+width]) {
			break
		}
		n += width
	}
	return first[:n]
}

// Folders implements Store.
func (s *S3) Folders(ctx context.Context, folder string) (folders []string, err error) {
	defer describe(&err, "listing", folder)
	if _, err := folderAddress(folder); err != nil {
		return nil, err
	}
	err = s.pages(ctx, folder+"/", new("/"), func(p page) bool {
		for _, name := range p.folders {
			if url := strings.TrimSuffix(name, "/"); len(url) > len(folder)+1 {
				folders = append(folders, url)
			}
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(folders)
	return slices.Compact(folders), nil
}
