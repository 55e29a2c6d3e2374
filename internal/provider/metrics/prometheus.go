package metrics

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/provider/web"
)

// Prometheus runs instant queries.
type Prometheus struct {
	Client  *http.Client
	Secrets web.Secrets
	// AWS signs the requests of a check with sigv4.
	AWS aws.Config
}

type envelope struct {
	Status   string   `json:"status"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	// IsPartial is VictoriaMetrics's.
	IsPartial bool `json:"isPartial"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

// point is a time and a value, which is a string so that it can be NaN or infinite.
type point [2]json.RawMessage

// Read returns the query's one number, which may be NaN or infinite. Any other answer is an error.
func (p Prometheus) Read(ctx context.Context, q checks.Question) ([]judge.Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	req, err := p.request(ctx, q)
	if err != nil {
		return nil, err
	}
	got, err := web.Do(p.Client, req)
	if errors.Is(err, web.ErrTooLarge) {
		return nil, fmt.Errorf("%w; reduce the query to one number with sum() or max()", err)
	} else if err != nil {
		return nil, fmt.Errorf("no answer from Prometheus at %s: %w; check url, and that the function's network can reach it", req.URL.Host, err)
	}
	credentials := "token_secret, basic_auth_secret or headers"
	if q.Check.SigV4 {
		credentials = "that the function's role allows aps:QueryMetrics on the workspace"
	}
	if err := refusal(req.URL.Host, got, credentials, q.Now); err != nil {
		return nil, err
	}
	var answer envelope
	switch readable := json.Unmarshal(got.Body, &answer) == nil; {
	case readable && answer.Status == "error":
		return nil, fmt.Errorf("the query failed: %.300q; try it in Prometheus", answer.Error)
	case !readable || got.Status != http.StatusOK || answer.Status != "success":
		return nil, fmt.Errorf("%s answered %s with no query result; check that url is Prometheus's base address and that it is up", req.URL.Host, got)
	}
	value, err := answer.number()
	if err != nil {
		return nil, err
	}
	return []judge.Sample{{At: q.Now, Value: value}}, nil
}

func (p Prometheus) request(ctx context.Context, q checks.Question) (*http.Request, error) {
	const path = "/api/v1/query"
	address, err := url.Parse(q.Check.URL)
	if err != nil {
		return nil, errors.New("url is not a URL; give Prometheus's base address, starting with https:// or http://")
	}
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), path) + path
	form := url.Values{"query": {q.Check.Query}, "timeout": {readTimeout.String()}}.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	for name, value := range q.Check.Headers {
		req.Header.Set(name, value)
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return req, p.signIn(req, q, form)
}

func (p Prometheus) signIn(req *http.Request, q checks.Question, body string) error {
	switch ctx, c := req.Context(), q.Check; {
	case c.TokenSecret != "":
		token, err := p.Secrets.Get(ctx, c.TokenSecret)
		if err != nil {
			return fmt.Errorf("token_secret: %w", err)
		}
		req.Header.Set("Authorization", "Bearer "+token)
	case c.BasicAuthSecret != "":
		pair, err := p.Secrets.Get(ctx, c.BasicAuthSecret)
		if err != nil {
			return fmt.Errorf("basic_auth_secret: %w", err)
		}
		user, password, isPair := strings.Cut(pair, ":")
		if !isPair || strings.HasPrefix(pair, "{") {
			return fmt.Errorf("basic_auth_secret %s is not a user and a password; store it as plain text, USER:PASSWORD", c.BasicAuthSecret)
		}
		req.SetBasicAuth(user, password)
	case c.SigV4:
		credentials, err := p.AWS.Credentials.Retrieve(ctx)
		if err != nil {
			return fmt.Errorf("sigv4: the function has no AWS credentials: %w", err)
		}
		region := cmp.Or(workspaceRegion(req.URL.Hostname()), p.AWS.Region)
		return v4.NewSigner().SignHTTP(ctx, credentials, req, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), "aps", region, q.Now)
	}
	return nil
}

// workspaceRegion reads a host such as aps-workspaces.REGION.amazonaws.com, and is empty for any other.
func workspaceRegion(host string) string {
	labels := strings.Split(host, ".")
	i := slices.IndexFunc(labels, func(label string) bool { return strings.HasPrefix(label, "aps-workspaces") })
	if i < 0 || i+1 == len(labels) {
		return ""
	}
	return labels[i+1]
}

func (e envelope) number() (float64, error) {
	// A warning is how a server says that some of its stores did not answer. Some versions put advice there too.
	warnings := slices.DeleteFunc(e.Warnings, func(w string) bool { return strings.HasPrefix(w, "PromQL info:") })
	if e.IsPartial {
		warnings = append(warnings, "isPartial")
	}
	if len(warnings) > 0 {
		return 0, fmt.Errorf("the result may be incomplete: %.300q; try the query in Prometheus", warnings[0])
	}
	var value point
	var err error
	switch e.Data.ResultType {
	case "scalar":
		err = json.Unmarshal(e.Data.Result, &value)
	case "vector":
		var vector []struct {
			Value point `json:"value"`
		}
		if err = json.Unmarshal(e.Data.Result, &vector); err != nil {
			break
		}
		if len(vector) == 0 {
			return 0, errors.New("the query matches no series; check its labels, and add `or vector(0)` to a count that is absent when all is well")
		}
		if len(vector) > 1 {
			return 0, fmt.Errorf("the query gives %d series; reduce it to one with sum() or max()", len(vector))
		}
		value = vector[0].Value
	}
	var text string
	if err == nil && json.Unmarshal(value[1], &text) == nil {
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return number, nil
		}
	}
	return 0, fmt.Errorf("the query gives a %.20q that is not one number; reduce it with a function such as rate() or histogram_quantile()", e.Data.ResultType)
}
