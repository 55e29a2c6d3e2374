package gcpsim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// TokenPrefix starts every access token, so that a test can look for leaks.
const TokenPrefix = "made-up-google-token-"

func tokenError(code, description string) document {
	return document{"error": code, "error_description": description}
}

func (s *Sim) issue() string {
	s.serial++
	token := fmt.Sprint(TokenPrefix, s.serial)
	s.tokens[token] = true
	return token
}

// RevokeTokens makes every token so far invalid.
func (s *Sim) RevokeTokens() {
	defer s.enter()()
	clear(s.tokens)
}

// exchange takes a signed GetCallerIdentity request for Provider. It checks that request's shape,
// but not its signature, which only AWS could.
func (s *Sim) exchange(c Call) (int, document) {
	form, _ := url.ParseQuery(string(c.Body)) // what is unreadable fails a check below
	subject, _ := url.QueryUnescape(form.Get("subject_token"))
	var signed struct {
		URL, Method string
		Headers     []struct{ Key, Value string }
	}
	_ = json.Unmarshal([]byte(subject), &signed)
	headers := http.Header{}
	for _, h := range signed.Headers {
		headers.Add(h.Key, h.Value)
	}
	switch audience := form.Get("audience"); {
	case form.Get("grant_type") != "urn:ietf:params:oauth:grant-type:token-exchange", form.Get("scope") == "",
		form.Get("subject_token_type") != "urn:ietf:params:aws:token-type:aws4_request":
		return http.StatusBadRequest, tokenError("invalid_request", "The grant type, scope or token type is wrong.")
	case audience != "//iam.googleapis.com/"+Provider:
		return http.StatusBadRequest, tokenError("invalid_target", "The provider does not exist.")
	case !strings.Contains(signed.URL, "Action=GetCallerIdentity"), signed.Method != http.MethodPost,
		!strings.HasPrefix(headers.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), headers.Get("X-Goog-Cloud-Target-Resource") != audience:
		return http.StatusBadRequest, tokenError("invalid_grant", "The subject token is no signed GetCallerIdentity request.")
	}
	return http.StatusOK, document{
		"access_token": s.issue(), "token_type": "Bearer", "expires_in": 3600, "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
	}
}

func (s *Sim) impersonate(c Call) (any, *refusal) {
	if c.Path != "/v1/projects/-/serviceAccounts/"+ServiceAccount+":generateAccessToken" {
		return nil, refuse(http.StatusForbidden, "forbidden", "Permission 'iam.serviceAccounts.getAccessToken' denied")
	}
	// The client's library holds this against the machine's clock.
	return document{"accessToken": s.issue(), "expireTime": time.Now().Add(time.Hour).Format(time.RFC3339)}, nil
}
