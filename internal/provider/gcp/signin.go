package gcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google/externalaccount"
	"google.golang.org/api/compute/v1"

	"canarysync/internal/core/lb"
)

// identity is who Google takes the AWS role for.
type identity struct{ provider, serviceAccount string }

// tokens trades the AWS role's signature for Google access tokens, and keeps the latest.
type tokens struct {
	cfg  aws.Config
	opts Options
	who  identity
	// turn admits one exchange at a time, and unlike a mutex lets a caller give up.
	turn   chan struct{}
	latest atomic.Pointer[oauth2.Token]
	// refused answers the other calls of a read until refusedUntil, so that it costs one exchange.
	refused      error
	refusedUntil time.Time
}

// get builds a token source for each exchange, because one keeps the context that it was built
// with, and the token outlives the invocation.
func (t *tokens) get(ctx context.Context) (*oauth2.Token, error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if token := t.latest.Load(); token.Valid() {
		return token, nil
	}
	if t.opts.Clock.Now().Before(t.refusedUntil) {
		return nil, t.refused
	}
	config := externalaccount.Config{
		Audience:                       "//iam.googleapis.com/" + t.who.provider,
		SubjectTokenType:               "urn:ietf:params:aws:token-type:aws4_request",
		TokenURL:                       t.opts.url("sts", "/v1/token"),
		Scopes:                         []string{compute.CloudPlatformScope},
		AwsSecurityCredentialsSupplier: role{t.cfg},
	}
	if account := t.who.serviceAccount; account != "" {
		config.ServiceAccountImpersonationURL = t.opts.url("iamcredentials", "/v1/projects/-/serviceAccounts/"+account+":generateAccessToken")
	}
	source, err := externalaccount.NewTokenSource(context.WithValue(ctx, oauth2.HTTPClient, t.opts.HTTPClient), config)
	if err != nil {
		return nil, signInError{err}
	}
	token, err := source.Token()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		t.refused, t.refusedUntil = signInError{err}, t.opts.Clock.Now().Add(time.Second)
		return nil, t.refused
	}
	t.latest.Store(token)
	return token, nil
}

// role supplies the function's own AWS credentials, so that the library never turns to a metadata server.
type role struct{ cfg aws.Config }

var errNoRole = errors.New("there are no AWS credentials or no AWS region to sign in with; set AWS_REGION, and run as the role that Google trusts")

func (r role) AwsRegion(context.Context, externalaccount.SupplierOptions) (string, error) {
	if r.cfg.Region == "" {
		return "", errNoRole
	}
	return r.cfg.Region, nil
}

func (r role) AwsSecurityCredentials(ctx context.Context, _ externalaccount.SupplierOptions) (*externalaccount.AwsSecurityCredentials, error) {
	if r.cfg.Credentials == nil {
		return nil, errNoRole
	}
	c, err := r.cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, errNoRole
	}
	return &externalaccount.AwsSecurityCredentials{AccessKeyID: c.AccessKeyID, SecretAccessKey: c.SecretAccessKey, SessionToken: c.SessionToken}, nil
}

// signInError shows only the status and the error code. The library's own text holds the whole
// reply, which may repeat the signed request.
type signInError struct{ cause error }

var (
	signInStatus = regexp.MustCompile(`status code (\d{3})`)
	signInCode   = regexp.MustCompile(`"(?:error|status)":\s*"([A-Za-z_]{1,40})"`)
)

func (e signInError) found(pattern *regexp.Regexp) string {
	if match := pattern.FindStringSubmatch(e.cause.Error()); match != nil {
		return match[1]
	}
	return ""
}

func (e signInError) Is(target error) bool {
	return target == lb.ErrThrottled && e.found(signInStatus) == "429"
}

func (e signInError) Error() string {
	status := e.found(signInStatus)
	next := "check workload_identity_provider, and that it trusts this AWS role"
	switch {
	case strings.Contains(e.cause.Error(), errNoRole.Error()): // impersonation flattens it to text
		return "Google sign-in failed: " + errNoRole.Error()
	case status == "":
		return "Google sign-in got no usable answer; check the network path to sts.googleapis.com and iamcredentials.googleapis.com"
	case status == "429", status[0] == '5':
		next = "the next pass tries again"
	case status == "403", status == "404":
		next = "check service_account, and that this AWS role has roles/iam.workloadIdentityUser on it"
	}
	return fmt.Sprintf("Google sign-in was refused (%s); %s", strings.TrimSpace(status+" "+e.found(signInCode)), next)
}

// transport signs requests, and repeats one once after a lost answer, a server error or a revoked
// token. That is safe because every write carries a request ID or a fingerprint.
type transport struct {
	base   http.RoundTripper
	tokens *tokens
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	for last := false; ; last = true {
		token, err := t.tokens.get(req.Context())
		if err != nil {
			return nil, err
		}
		try := req.Clone(req.Context())
		if last && req.GetBody != nil {
			if try.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
		token.SetAuthHeader(try)
		resp, err := t.base.RoundTrip(try)
		switch {
		case last, req.Context().Err() != nil:
			return resp, err
		case err != nil:
			continue
		case resp.StatusCode == http.StatusUnauthorized:
			t.tokens.latest.CompareAndSwap(token, nil)
		case resp.StatusCode < http.StatusInternalServerError:
			return resp, nil
		}
		_ = resp.Body.Close() // the answer is being thrown away
	}
}
