package awsconfig

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// checkAccount judges the account of the last role. GetCallerIdentity needs no permission.
func (s Settings) checkAccount(ctx context.Context, cfg aws.Config) error {
	if len(s.AllowedAccounts) == 0 && len(s.ForbiddenAccounts) == 0 {
		return nil
	}
	identity, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if err != nil {
		return fmt.Errorf("asking STS for the account, to check allowed_account_ids or forbidden_account_ids: %w", err)
	}
	const wayOut = "check the provider's profile and roles, and the AWS_* environment variables"
	account := aws.ToString(identity.Account)
	switch {
	case account == "":
		return errors.New("the reply of STS names no account: check the sts endpoint")
	case slices.Contains(s.ForbiddenAccounts, account):
		return fmt.Errorf("the credentials are those of account %s, which is in forbidden_account_ids: %s", account, wayOut)
	case len(s.AllowedAccounts) > 0 && !slices.Contains(s.AllowedAccounts, account):
		return fmt.Errorf("the credentials are those of account %s, which is not in allowed_account_ids: %s", account, wayOut)
	}
	return nil
}
