package relay

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const postTimeout = 15 * time.Second

// Webhook is a stack's webhook, as its callers see it.
type Webhook struct {
	URL  string
	HTTP *http.Client
}

// Post asks for a route to be woken, and returns the status of the answer. An empty secret is not sent.
func (w Webhook) Post(ctx context.Context, name, secret string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, syncURL(w.URL, name), nil)
	if err != nil {
		return 0, err
	}
	if secret != "" {
		req.Header.Set("Authorization", "Bearer "+secret)
	}
	// The secret goes to the address that was given, and nowhere else.
	client := *w.HTTP
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4096) // lets the connection be used again
	return resp.StatusCode, nil
}

func syncURL(base, name string) string {
	return strings.TrimRight(base, "/") + "/v1/routes/" + url.PathEscape(name) + "/sync"
}
