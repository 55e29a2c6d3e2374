package azure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"canarysync/internal/core/lb"
)

// audience is what Entra ID expects of a federated token.
const audience = "api://AzureADTokenExchange"

// identity is an application or a managed identity that trusts the caller's AWS role.
type identity struct{ tenant, client string }

func (c *Cloud) credential(who identity) (azcore.TokenCredential, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.credentials[who]; known != nil {
		return known, nil
	}
	exchange, err := azidentity.NewClientAssertionCredential(who.tenant, who.client, c.assertion,
		&azidentity.ClientAssertionCredentialOptions{ClientOptions: c.clientOptions(), DisableInstanceDiscovery: true})
	if err != nil {
		return nil, fmt.Errorf("the sign-in to Azure cannot be set up; check tenant_id and client_id: %w", err)
	}
	c.credentials[who] = federated{exchange}
	return c.credentials[who], nil
}

// stsFailure is the context key under which assertion leaves its error, because azidentity keeps
// only an error's text.
type stsFailure struct{}

// assertion has AWS vouch for the caller in a token that Entra ID can check.
func (c *Cloud) assertion(ctx context.Context) (string, error) {
	out, err := sts.NewFromConfig(c.aws).GetWebIdentityToken(ctx, &sts.GetWebIdentityTokenInput{
		Audience: []string{audience}, SigningAlgorithm: new("RS256"),
	})
	if err != nil {
		if slot, ok := ctx.Value(stsFailure{}).(*error); ok {
			*slot = err
		}
		return "", err
	}
	return value(out.WebIdentityToken), nil
}

// federated says which half of a sign-in failed, in place of azidentity's dump of the response.
type federated struct{ azcore.TokenCredential }

func (f federated) GetToken(ctx context.Context, opts policy.TokenRequestOptions) (azcore.AccessToken, error) {
	var fromSTS error
	token, err := f.TokenCredential.GetToken(context.WithValue(ctx, stsFailure{}, &fromSTS), opts)
	switch {
	case err == nil:
		return token, nil
	case ctx.Err() != nil:
		return token, ctx.Err()
	case fromSTS != nil:
		return token, signInError{explainSTS(fromSTS)}
	}
	return token, signInError{explainEntra(err)}
}

// signInError is already fit to show.
type signInError struct{ error }

func (e signInError) Unwrap() error { return e.error }

func explainSTS(err error) error {
	const what = "AWS gave no token to sign in to Azure with"
	var refusal smithy.APIError
	if !errors.As(err, &refusal) {
		return fmt.Errorf("%s (%s); check the AWS credentials and region, and the network path to STS", what, brief(err.Error()))
	}
	if refusal.ErrorCode() == "Throttling" {
		return fmt.Errorf("%w: %s; the next pass tries again", lb.ErrThrottled, what)
	}
	return fmt.Errorf("%s (%s: %s); allow sts:GetWebIdentityToken, and enable outbound identity federation on the AWS account",
		what, refusal.ErrorCode(), brief(refusal.ErrorMessage()))
}

func explainEntra(err error) error {
	var failed *azidentity.AuthenticationFailedError
	if !errors.As(err, &failed) || failed.RawResponse == nil {
		return fmt.Errorf("no answer came from Entra ID (%s); check the network path to it", brief(err.Error()))
	}
	if failed.RawResponse.StatusCode == http.StatusTooManyRequests {
		return fmt.Errorf("%w: Entra ID asked for fewer sign-ins; the next pass tries again", lb.ErrThrottled)
	}
	var body struct {
		Description string `json:"error_description"`
	}
	payload, _ := runtime.Payload(failed.RawResponse) // without a body, the status says enough
	if json.Unmarshal(payload, &body) != nil || body.Description == "" {
		body.Description = failed.RawResponse.Status
	}
	return fmt.Errorf("the sign-in was refused by Entra ID (%s); check tenant_id and client_id, and that the identity has a federated credential "+
		"for this AWS role; a new one takes some minutes to work", brief(body.Description))
}
