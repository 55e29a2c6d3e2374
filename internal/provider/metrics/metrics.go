// Package metrics reads what releases are judged by: CloudWatch, Prometheus, Datadog and webhooks.
package metrics

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"canarysync/internal/app/checks"
	"canarysync/internal/provider/web"
	"canarysync/internal/route"
)

// readTimeout bounds each read, retries included, so that a slow source cannot hold up an abort.
const readTimeout = 5 * time.Second

// Readers returns every reader of this package, for a checks.Checker. A nil transport is the default one.
func Readers(config aws.Config, transport http.RoundTripper, secrets web.Secrets) (checks.CloudWatch, map[string]checks.Meter) {
	cloudWatch, client := NewCloudWatch(config), web.Client(transport)
	return cloudWatch, map[string]checks.Meter{
		route.CheckCloudWatch: cloudWatch,
		route.CheckPrometheus: Prometheus{Client: client, Secrets: secrets, AWS: config},
		route.CheckDatadog:    Datadog{Client: client, Secrets: secrets},
		route.CheckWebhook:    Webhook{Client: client, Secrets: secrets},
	}
}

// refusal is the error of an answer that turns a request away before its content matters, or nil.
// credentials names the keys to look at if they are the cause.
func refusal(who string, a web.Answer, credentials string, now time.Time) error {
	switch {
	case a.Status == http.StatusTooManyRequests:
		return checks.RateLimited{Who: who, Wait: retryAfter(a.Header, now)}
	case a.Status == http.StatusUnauthorized || a.Status == http.StatusForbidden:
		return fmt.Errorf("%s answered %s; check %s", who, a, credentials)
	case a.Status/100 == 3:
		return fmt.Errorf("%s answered with a redirect, which is not followed; set url to the final address", who)
	}
	return nil
}

// retryAfter is how long a server asks to be left alone, or 0 if it does not say.
func retryAfter(header http.Header, now time.Time) time.Duration {
	for _, name := range []string{"Retry-After", "X-RateLimit-Reset"} {
		if seconds, err := strconv.ParseInt(header.Get(name), 10, 32); err == nil {
			return time.Duration(seconds) * time.Second
		}
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return at.Sub(now)
	}
	return 0
}
