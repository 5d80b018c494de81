package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Defaults are the provider's settings for every write to S3.
type Defaults struct {
	// Encryption is for each object that takes no KMS key from the one that it is like.
	Encryption
	ACL string `json:"acl,omitempty"` // A canned ACL.
}

// WithDefaults returns the same store with other defaults.
func (s *S3) WithDefaults(defaults Defaults) *S3 {
	changed := *s
	changed.defaults = defaults
	return &changed
}

// KMS is encryption with a key.
func KMS(keyID string) Encryption {
	return Encryption{Algorithm: string(types.ServerSideEncryptionAwsKms), KMSKeyID: keyID}
}

// UsesKMS is also true of dual-layer encryption.
func (e Encryption) UsesKMS() bool {
	return strings.HasPrefix(e.Algorithm, string(types.ServerSideEncryptionAwsKms))
}

type folderEncryption struct {
	folder string
	Encryption
}

type folderEncryptionKey struct{}

// EncryptBelow returns a context in which every write to S3 below a folder has this encryption, whatever its Target
// says. So it also holds for the metadata that a format writes there through its own code.
func EncryptBelow(ctx context.Context, folder string, e Encryption) context.Context {
	return context.WithValue(ctx, folderEncryptionKey{}, folderEncryption{folder, e})
}

// chooseEncryption never puts the defaults in place of a KMS key. It does put them in place of AES256, which is what S3
// reports of an object for which nobody chose anything.
func (s *S3) chooseEncryption(ctx context.Context, url string, t *traits) {
	below, ok := ctx.Value(folderEncryptionKey{}).(folderEncryption)
	switch {
	case ok && Within(url, below.folder):
		t.Encryption, t.bucketKey = below.Encryption, nil
	case !t.UsesKMS() && s.defaults.Algorithm != "":
		t.Encryption, t.bucketKey = s.defaults.Encryption, nil
	}
}

// explainDenial adds what a write asked for, since S3 does not say which condition of a policy failed.
func (t *traits) explainDenial(err error) error {
	if !errors.Is(err, ErrDenied) {
		return err
	}
	asked := "no encryption"
	if t.Algorithm != "" {
		asked = strings.TrimSpace("the encryption " + t.Algorithm + " " + t.KMSKeyID)
	}
	return fmt.Errorf("%w (the request named %s; if the bucket's policy demands another header, set s3_sse, "+
		"s3_kms_key_id or s3_acl in the provider block)", err, asked)
}
