package handler

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"canarysync/internal/app/control"
)

// Webhook serves POST /v1/routes/{name}/sync.
type Webhook struct {
	// Accepts reports whether a bearer token is the stack's secret.
	Accepts func(ctx context.Context, token string) (bool, error)
	Hooks   *control.Hooks
	Log     *slog.Logger
}

// A function URL ends in a slash, so a path joined to it starts with two.
var syncPath = regexp.MustCompile(`^/+v1/routes/([^/]+)/sync/?$`)

// Handle answers one request. The body is never read, and nothing but the secret is looked at until
// the token has been accepted.
func (h Webhook) Handle(ctx context.Context, req events.LambdaFunctionURLRequest) (events.LambdaFunctionURLResponse, error) {
	accepted := false
	if token := bearer(req.Headers); token != "" {
		var err error
		if accepted, err = h.Accepts(ctx, token); err != nil {
			h.Log.Error("the webhook's secret could not be read", "cause", err.Error())
			return reply(http.StatusServiceUnavailable, "the webhook's secret could not be read; see the function's log"), nil
		}
	}
	match := syncPath.FindStringSubmatch(req.RawPath)
	switch {
	case !accepted:
		response := reply(http.StatusUnauthorized, "send the stack's webhook secret as Authorization: Bearer; `canarysync watches` prints watches that do")
		response.Headers["WWW-Authenticate"] = "Bearer"
		return response, nil
	case match == nil:
		return reply(http.StatusNotFound, "the only path is /v1/routes/{name}/sync"), nil
	case req.RequestContext.HTTP.Method != http.MethodPost:
		response := reply(http.StatusMethodNotAllowed, "use POST")
		response.Headers["Allow"] = http.MethodPost
		return response, nil
	}

	woken, err := h.Hooks.Wake(ctx, match[1])
	switch {
	case errors.Is(err, control.ErrUnknownRoute):
		return reply(http.StatusNotFound, err.Error()), nil
	case !woken:
		h.Log.Error("a wake was not queued; the schedule makes up for it", "route", match[1], "cause", err.Error())
		return reply(http.StatusServiceUnavailable, "the route could not be woken; try again, or leave it to the schedule"), nil
	case err != nil:
		h.Log.Warn("the time of the wake was not stored", "route", match[1], "cause", err.Error())
	}
	return reply(http.StatusAccepted, "the route is woken"), nil
}

func bearer(headers map[string]string) string {
	for name, value := range headers {
		scheme, token, _ := strings.Cut(strings.TrimSpace(value), " ")
		if strings.EqualFold(name, "authorization") && strings.EqualFold(scheme, "bearer") {
			return strings.TrimSpace(token)
		}
	}
	return ""
}

func reply(status int, text string) events.LambdaFunctionURLResponse {
	body, _ := json.Marshal(map[string]string{"message": text}) // strings always encode
	return events.LambdaFunctionURLResponse{StatusCode: status, Headers: map[string]string{"Content-Type": "application/json"}, Body: string(body)}
}
