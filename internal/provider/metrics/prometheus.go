package metrics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"canarysync/internal/app/checks"
)

const maxAnswer = 1 << 20

// Secrets gives a secret's value.
type Secrets interface {
	Get(ctx context.Context, id string) (string, error)
}

// Prometheus runs instant queries. It is safe for concurrent use.
type Prometheus struct {
	client  http.Client
	secrets Secrets
}

// NewPrometheus returns a reader that uses client, or the default one for nil.
func NewPrometheus(client *http.Client, secrets Secrets) *Prometheus {
	p := &Prometheus{secrets: secrets}
	if client != nil {
		p.client = *client
	}
	// The token is for the address in the routes file alone.
	p.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return p
}

type envelope struct {
	Status   string   `json:"status"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	Data     struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

// point is a time and a value, which is a string so that it can be NaN or infinite.
type point [2]json.RawMessage

// Value returns the query's one number, which may be NaN or infinite. Any other answer is an error.
func (p *Prometheus) Value(ctx context.Context, q checks.Query) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	req, err := p.request(ctx, q)
	if err != nil {
		return 0, err
	}
	resp, err := p.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// Only the cause: the URL may hold a password.
		return 0, fmt.Errorf("no answer from Prometheus at %s: %w; check url, and that the function's network can reach it", req.URL.Host, failure.Err)
	} else if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return 0, fmt.Errorf("the answer from Prometheus broke off: %w; if this lasts, make the query cheaper", err)
	}
	if len(body) > maxAnswer {
		return 0, errors.New("the answer is over 1 MiB; reduce the query to one number with sum() or max()")
	}
	var answer envelope
	readable := json.Unmarshal(body, &answer) == nil
	switch code := resp.StatusCode; {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return 0, fmt.Errorf("%s answered %d %s; check token_secret", req.URL.Host, code, http.StatusText(code))
	case code/100 == 3:
		return 0, fmt.Errorf("%s answered with a redirect, which is not followed; set url to the final address", req.URL.Host)
	case readable && answer.Status == "error":
		return 0, fmt.Errorf("the query failed: %.300q; try it in Prometheus", answer.Error)
	case !readable || code != http.StatusOK || answer.Status != "success":
		return 0, fmt.Errorf("%s answered %d %s with no query result; check that url is Prometheus's base address and that it is up", req.URL.Host, code, http.StatusText(code))
	}
	return answer.number()
}

func (p *Prometheus) request(ctx context.Context, q checks.Query) (*http.Request, error) {
	const path = "/api/v1/query"
	address, err := url.Parse(q.URL)
	if err != nil {
		return nil, errors.New("url is not a URL; give Prometheus's base address, starting with https:// or http://")
	}
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), path) + path
	form := url.Values{"query": {q.Text}, "timeout": {readTimeout.String()}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if q.TokenSecret != "" {
		token, err := p.secrets.Get(ctx, q.TokenSecret)
		if err != nil {
			return nil, fmt.Errorf("token_secret: %w", err)
		}
		req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")))
	}
	return req, nil
}

func (e envelope) number() (float64, error) {
	// A warning is how a server says that some of its stores did not answer.
	if len(e.Warnings) > 0 {
		return 0, fmt.Errorf("the result may be incomplete: %.300q; try the query in Prometheus", e.Warnings[0])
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
