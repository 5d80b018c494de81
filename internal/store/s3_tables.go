package store

import (
	"errors"
	"strings"
)

// InS3Tables reports whether a URL is in the storage of a table of S3 Tables. Objects there can be read and written,
// but not listed, copied, tagged or deleted, and the service chooses their encryption and class. It also removes those
// that no snapshot names.
func InS3Tables(url string) bool { return strings.HasSuffix(Root(url), "--table-s3") }

var errS3Tables = errors.New("S3 Tables let no client delete a table's files")
