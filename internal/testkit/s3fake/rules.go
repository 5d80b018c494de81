package s3fake

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Rules are a bucket's settings. The zero value is a bucket that takes any request from any region.
type Rules struct {
	// Missing means that there is no such bucket.
	Missing bool
	// Versioned keeps what is replaced or deleted.
	Versioned bool
	// Region redirects requests that are signed for another, and refuses a KMS key whose ARN names another.
	Region string
	// TerseRedirects leaves the region out of a redirect, except that of HeadBucket.
	TerseRedirects bool
	// DefaultKey is the KMS key of objects whose request names no encryption.
	DefaultKey string
	// IgnoresBatchETags deletes every key of a batch, as some servers other than S3 do.
	IgnoresBatchETags bool
	// Demands is a policy that denies a new object unless its request has these headers with these values.
	Demands map[string]string
}

// The headers that policies demand.
const (
	EncryptionHeader = encryptionHeader
	KeyHeader        = encryptionHeader + "-Aws-Kms-Key-Id"
	ACLHeader        = "X-Amz-Acl"
)

// SetRules replaces a bucket's rules.
func (s *Server) SetRules(bucket string, rules Rules) {
	s.locked(func() { s.bucket(bucket).rules = rules })
}

var credentialScope = regexp.MustCompile(`Credential=[^/]*/\d+/([^/]+)/`)

// enforce gives the reply that refuses a request, if the rules do. Otherwise it adds the bucket's default key to it.
func (r Rules) enforce(req *request) (out reply, refused bool) {
	var scope []string
	if r.Region != "" {
		scope = credentialScope.FindStringSubmatch(req.header.Get("Authorization"))
	}
	switch {
	case strings.HasSuffix(req.Bucket, "--table-s3") && !allowedInS3Tables(req):
		return failure(http.StatusMethodNotAllowed, "MethodNotAllowed"), true
	case r.Missing:
		return failure(http.StatusNotFound, "NoSuchBucket"), true
	case r.Region != "" && (scope == nil || scope[1] != r.Region):
		out = failure(http.StatusMovedPermanently, "PermanentRedirect")
		if !r.TerseRedirects || req.Operation == "HeadBucket" {
			out.header.Set("X-Amz-Bucket-Region", r.Region)
		}
		return out, true
	case !slices.Contains([]string{"PutObject", "CopyObject", "CreateMultipartUpload"}, req.Operation):
		return reply{}, false
	}
	for name, value := range r.Demands {
		if req.header.Get(name) != value {
			return faultReplies[Deny], true
		}
	}
	key := req.header.Get(KeyHeader)
	if r.Region != "" && strings.HasPrefix(key, "arn:") && !strings.Contains(key, ":"+r.Region+":") {
		return invalid("KMS.NotFoundException"), true
	}
	if r.DefaultKey != "" && req.header.Get(encryptionHeader) == "" {
		req.header.Set(encryptionHeader, "aws:kms")
		req.header.Set(KeyHeader, r.DefaultKey)
	}
	return reply{}, false
}

// S3TablesOperations are those that AWS lists as supported on a table's storage, which is told by its bucket's name.
var S3TablesOperations = []string{"AbortMultipartUpload", "CompleteMultipartUpload", "CreateMultipartUpload", "GetObject",
	"HeadObject", "ListParts", "PutObject", "UploadPart"}

func allowedInS3Tables(req *request) bool {
	return slices.Contains(S3TablesOperations, req.Operation) && req.header.Get("X-Amz-Tagging") == "" &&
		req.header.Get(KeyHeader) == "" && (req.Class == "" || req.Class == "STANDARD")
}
