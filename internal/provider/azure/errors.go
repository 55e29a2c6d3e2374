package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"canarysync/internal/core/lb"
)

// refusal is what Resource Manager said to a call, or of an operation. Its status is 0 where nothing was said.
type refusal struct {
	status        int
	code, message string
}

func refusalOf(err error) refusal {
	var response *azcore.ResponseError
	if !errors.As(err, &response) {
		return refusal{}
	}
	var body struct{ Error struct{ Message string } }
	if payload, err := runtime.Payload(response.RawResponse); err == nil {
		_ = json.Unmarshal(payload, &body) // the code stands without a message
	}
	return refusal{status: response.StatusCode, code: response.ErrorCode, message: body.Error.Message}
}

func (r refusal) String() string {
	return strings.TrimSuffix(brief(cmp.Or(r.code, http.StatusText(r.status)))+": "+brief(r.message), ": ")
}

// overtaken covers a write that met another operation, and one that a later operation superseded.
func (r refusal) overtaken() bool { return strings.Contains(r.code, "AnotherOperation") }

var errBusy = fmt.Errorf("%w: another operation on the load balancer is in the way; the next pass tries again", lb.ErrNotYet)

// explain turns an error of the SDK into a cause and a next step. right is the action, under
// Microsoft.Network, that the call needs.
func explain(err error, right string) error {
	var signIn signInError
	r := refusalOf(err)
	switch {
	case err == nil, errors.Is(err, lb.ErrNotYet), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.As(err, &signIn):
		return signIn
	case r.status == 0:
		return fmt.Errorf("no answer came from Azure (%s); check the network path to Resource Manager", brief(err.Error()))
	case r.overtaken():
		return errBusy
	case r.status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: Azure asked for fewer calls; the next pass tries again", lb.ErrThrottled)
	case r.code == "ScopeLocked":
		return fmt.Errorf("a lock forbids the call (%s); remove the read-only lock", r)
	case r.status == http.StatusConflict:
		return fmt.Errorf("%w: Azure reports a conflict (%s); the next pass tries again", lb.ErrNotYet, r)
	case r.code == "LinkedAuthorizationFailed":
		return errors.New("the identity may not use the virtual network; allow client_id Microsoft.Network/virtualNetworks/joinLoadBalancer/action on it")
	case r.code == "AuthorizationFailed":
		return fmt.Errorf("the identity lacks a right; allow client_id Microsoft.Network/%s", right)
	case r.status == http.StatusUnauthorized:
		return fmt.Errorf("the token was not accepted (%s); check that tenant_id is the subscription's tenant", r)
	case r.status == http.StatusOK:
		return fmt.Errorf("the operation failed in Azure (%s); see the load balancer's activity log", r)
	case r.status >= http.StatusInternalServerError:
		return fmt.Errorf("the call failed in Azure (%s); the next pass tries again, and if it lasts, see Azure Service Health", r)
	}
	return fmt.Errorf("the call was refused by Azure (%s); check the routes file against the load balancer", r)
}

var webToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`eyJ[\w.-]+`) })

// brief makes someone else's text fit for a message: one short line, without a token.
func brief(text string) string {
	if end := strings.IndexFunc(text, unicode.IsControl); end >= 0 {
		text = text[:end]
	}
	return strings.TrimRight(fmt.Sprintf("%.280s", webToken().ReplaceAllString(text, "[token]")), ". ")
}
