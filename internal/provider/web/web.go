// Package web is what the adapters that speak plain HTTP have in common.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// UserAgent names the product in every request.
const UserAgent = "canarysync"

const maxBody = 1 << 20

// ErrTooLarge is the error of an answer whose body is over the limit.
var ErrTooLarge = errors.New("the answer is over 1 MiB")

// Secrets gives a secret's value, without surrounding space.
type Secrets interface {
	Get(ctx context.Context, id string) (string, error)
}

// TLSSecret is the JSON of a secret that holds TLS settings.
type TLSSecret struct {
	CA         string `json:"ca_pem"`
	Cert       string `json:"cert_pem"`
	Key        string `json:"key_pem"`
	ServerName string `json:"server_name"`
}

// Client returns a client that follows no redirect, since credentials are for the address in the routes file
// alone. A nil transport is the default one, which honours the proxy variables.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Answer is a whole response.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// String is the status, as in "404 Not Found". A server's own words for it are not repeated.
func (a Answer) String() string { return Status(a.Status) }

// Status writes out a status code.
func Status(code int) string { return strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code))) }

// Do makes a request and reads its answer. The error does not repeat the URL, which may be a secret.
func Do(client *http.Client, req *http.Request) (Answer, error) {
	req.Header.Set("User-Agent", UserAgent)
	resp, err := client.Do(req)
	if err != nil {
		return Answer{}, errors.New(Unreachable(err))
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
	switch {
	case err != nil:
		return Answer{}, errors.New(Unreachable(err))
	case len(body) > maxBody:
		return Answer{}, ErrTooLarge
	}
	return Answer{Status: resp.StatusCode, Header: resp.Header, Body: body}, nil
}

// IsURL reports whether a text is an http or https URL.
func IsURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// Unreachable says why a request got no answer, without the words of the error, which quote the URL.
func Unreachable(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host name does not resolve"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is not trusted"
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "no answer in time"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "the connection ended without a valid HTTP answer"
}

// Signed returns the Standard Webhooks headers of a message. It is signed if secret names a key.
func Signed(ctx context.Context, secrets Secrets, secret, id string, now time.Time, body []byte) (http.Header, error) {
	header := http.Header{}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if secret == "" {
		return header, nil
	}
	key, err := secrets.Get(ctx, secret)
	if err != nil {
		return nil, fmt.Errorf("webhook signing_secret: %w", err)
	}
	signer, err := standardwebhooks.NewWebhook(key)
	if err != nil {
		return nil, fmt.Errorf("webhook signing_secret %s is not a key; store whsec_ followed by the output of `openssl rand -base64 32`", secret)
	}
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, fmt.Errorf("sign the webhook: %w", err)
	}
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return header, nil
}
