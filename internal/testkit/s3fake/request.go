package s3fake

import (
	"bufio"
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

type request struct {
	Call
	handle    func(*Server, *request) reply // Runs under the server's lock.
	header    http.Header
	query     url.Values
	body      []byte
	md5       [md5.Size]byte
	badDigest bool
	corrupt   bool
}

// route matches a request by its method, by whether it has a key, and by a query parameter or the header of a copy.
type route struct {
	method    string
	object    bool
	parameter string
	copies    bool
	operation string
	action    string
	handle    func(*Server, *request) reply
}

// The first match wins.
var routes = []route{
	{"GET", false, "versions", false, "ListObjectVersions", "s3:ListBucketVersions", (*Server).listVersions},
	{"GET", true, "versionId", false, "GetObject", "s3:GetObjectVersion", (*Server).getVersion},
	{"HEAD", true, "versionId", false, "HeadObject", "s3:GetObjectVersion", (*Server).getVersion},
	{"DELETE", true, "versionId", false, "DeleteObject", "s3:DeleteObjectVersion", (*Server).deleteVersion},
	{"GET", false, "uploads", false, "ListMultipartUploads", "s3:ListBucketMultipartUploads", (*Server).listUploads},
	{"GET", false, "list-type", false, "ListObjectsV2", "s3:ListBucket", (*Server).listObjects},
	{"POST", false, "delete", false, "DeleteObjects", "s3:DeleteObject", (*Server).deleteObjects},
	{"HEAD", false, "", false, "HeadBucket", "s3:ListBucket", (*Server).touchBucket},
	{"PUT", false, "", false, "CreateBucket", "s3:CreateBucket", (*Server).touchBucket},
	{"POST", true, "uploads", false, "CreateMultipartUpload", "s3:PutObject", (*Server).createUpload},
	{"PUT", true, "uploadId", true, "UploadPartCopy", "s3:PutObject", (*Server).copyPart},
	{"PUT", true, "uploadId", false, "UploadPart", "s3:PutObject", (*Server).uploadPart},
	{"POST", true, "uploadId", false, "CompleteMultipartUpload", "s3:PutObject", (*Server).completeUpload},
	{"DELETE", true, "uploadId", false, "AbortMultipartUpload", "s3:AbortMultipartUpload", (*Server).abortUpload},
	{"GET", true, "tagging", false, "GetObjectTagging", "s3:GetObjectTagging", (*Server).getTags},
	{"PUT", true, "", true, "CopyObject", "s3:PutObject", (*Server).copyObject},
	{"PUT", true, "", false, "PutObject", "s3:PutObject", (*Server).putObject},
	{"GET", true, "", false, "GetObject", "s3:GetObject", (*Server).getObject},
	{"HEAD", true, "", false, "HeadObject", "s3:GetObject", (*Server).getObject},
	{"DELETE", true, "", false, "DeleteObject", "s3:DeleteObject", (*Server).deleteObject},
}

var unknownRoute = route{operation: "Unknown", handle: func(*Server, *request) reply {
	return failure(http.StatusNotImplemented, "NotImplemented")
}}

func (req *request) route(method string) route {
	// A parameter that no route knows, as in "?acl", names another operation. The SDK adds x-id to some.
	plain := len(req.query) == 0 || len(req.query) == 1 && req.query.Has("x-id")
	for _, r := range routes {
		if r.method == method && r.object == (req.Key != "") && r.copies == (req.header.Get("X-Amz-Copy-Source") != "") &&
			(r.parameter == "" && plain || req.query.Has(r.parameter)) {
			return r
		}
	}
	return unknownRoute
}

func readRequest(r *http.Request) (*request, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	req := &request{header: r.Header, query: r.URL.Query(), body: body, md5: md5.Sum(body)}
	claimed := r.Header.Get("Content-Md5")
	req.badDigest = claimed != "" && claimed != base64.StdEncoding.EncodeToString(req.md5[:])
	req.Bucket, req.Key, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	route := req.route(r.Method)
	req.Operation, req.handle, req.Actions = route.operation, route.handle, req.actions(route)
	req.Writes, req.BytesIn = r.Method != http.MethodGet && r.Method != http.MethodHead, int64(len(body))
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	req.AccessKey, _, _ = strings.Cut(credential, "/")
	req.Class = r.Header.Get("X-Amz-Storage-Class")
	if req.Operation == "DeleteObjects" {
		for _, o := range req.batch() {
			req.Batch = append(req.Batch, o.Key)
		}
	}
	if req.Key == "" {
		req.Key = req.query.Get("prefix")
	}
	return req, nil
}

func (req *request) actions(r route) []string {
	if r.action == "" {
		return nil
	}
	actions := []string{r.action}
	if r.copies || req.header.Get("If-Match") != "" || r.operation == "DeleteObjects" && bytes.Contains(req.body, []byte("<ETag>")) {
		actions = append(actions, "s3:GetObject")
	}
	if r.operation == "HeadObject" && r.parameter == "versionId" {
		actions = append(actions, "s3:GetObjectRetention", "s3:GetObjectLegalHold") // Or the reply leaves the lock out.
	}
	if req.header.Get("X-Amz-Tagging") != "" {
		actions = append(actions, "s3:PutObjectTagging")
	}
	if req.header.Get(ACLHeader) != "" {
		actions = append(actions, "s3:PutObjectAcl")
	}
	if r.operation == "CopyObject" && req.header.Get("X-Amz-Tagging-Directive") != "REPLACE" {
		actions = append(actions, "s3:GetObjectTagging", "s3:PutObjectTagging") // If the source has tags.
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}

// readBody undoes the aws-chunked framing that some SDKs use.
func readBody(r *http.Request) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if !strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING-") {
		_, err := body.ReadFrom(r.Body)
		return body.Bytes(), err
	}
	for framed := bufio.NewReader(r.Body); ; {
		line, err := framed.ReadString('\n')
		if err != nil {
			return nil, err
		}
		digits, _, _ := strings.Cut(strings.TrimSpace(line), ";")
		if digits == "" {
			continue
		}
		size, err := strconv.ParseInt(digits, 16, 64)
		if err != nil || size == 0 {
			return body.Bytes(), err
		}
		if _, err := io.CopyN(body, framed, size); err != nil {
			return nil, err
		}
	}
}

type reply struct {
	status int
	header http.Header
	body   content
	finish func(*reply) // Slow work, done once the server's lock is released.
}

func (r reply) failed() bool { return r.status >= http.StatusBadRequest }

func xmlReply(status int, name string, value any) reply {
	var body bytes.Buffer
	body.WriteString(xml.Header)
	if err := xml.NewEncoder(&body).EncodeElement(value, xml.StartElement{Name: xml.Name{Local: name}}); err != nil {
		panic(err)
	}
	return reply{status: status, header: http.Header{"Content-Type": {"application/xml"}}, body: content{body.Bytes()}}
}

func failure(status int, code string) reply {
	return xmlReply(status, "Error", struct{ Code, Message string }{code, http.StatusText(status)})
}

func invalid(code string) reply { return failure(http.StatusBadRequest, code) }
