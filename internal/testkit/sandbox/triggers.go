package sandbox

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/google/uuid"

	"canarysync/internal/testkit/tools"
)

// maxPayload is Lambda's limit on a request.
const maxPayload = 6 << 20

// Tick runs one sweep, as the schedule would. Drain then handles the wakes that it sent.
func (s *Sandbox) Tick(ctx context.Context) error {
	return s.functions[Schedule].Invoke(ctx, events.EventBridgeEvent{
		Version: "0", ID: uuid.NewString(), DetailType: "Scheduled Event", Source: "aws.scheduler",
		AccountID: tools.Account, Region: tools.Region, Time: time.Now().UTC().Truncate(time.Second), Detail: json.RawMessage(`"{}"`),
	}, nil)
}

// serveFunctionURL turns a request into payload format 2.0, and the answer back.
func (s *Sandbox) serveFunctionURL(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPayload))
	if err != nil {
		http.Error(w, "Request must be smaller than 6291456 bytes", http.StatusRequestEntityTooLarge)
		return
	}
	event := events.LambdaFunctionURLRequest{
		Version: "2.0", RawPath: r.URL.EscapedPath(), RawQueryString: r.URL.RawQuery,
		Headers: map[string]string{"host": r.Host}, QueryStringParameters: map[string]string{}, Body: string(body),
		RequestContext: events.LambdaFunctionURLRequestContext{
			AccountID: "anonymous", RequestID: uuid.NewString(), DomainName: r.Host, TimeEpoch: time.Now().UnixMilli(),
			HTTP: events.LambdaFunctionURLRequestContextHTTPDescription{Method: r.Method, Path: r.URL.Path, Protocol: r.Proto, SourceIP: "127.0.0.1", UserAgent: r.UserAgent()},
		},
	}
	for name, values := range r.Header {
		event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	for name, values := range r.URL.Query() {
		event.QueryStringParameters[name] = strings.Join(values, ",")
	}
	if kind := r.Header.Get("Content-Type"); len(body) > 0 && !strings.HasPrefix(kind, "text/") && !strings.HasPrefix(kind, "application/json") {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	var answer events.LambdaFunctionURLResponse
	if err := s.functions[Webhook].Invoke(r.Context(), event, &answer); err != nil || answer.StatusCode == 0 {
		http.Error(w, "Internal Server Error", http.StatusBadGateway)
		return
	}
	for name, value := range answer.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(answer.StatusCode)
	_, _ = io.WriteString(w, answer.Body)
}

// Watch has the Consul agent wake a route, through the webhook, whenever a service changes.
func (s *Sandbox) Watch(route, service string) error {
	type handler struct {
		Path   string              `json:"path"`
		Header map[string][]string `json:"header"`
	}
	type watch struct {
		Type        string  `json:"type"`
		Service     string  `json:"service"`
		Token       string  `json:"token,omitempty"`
		HandlerType string  `json:"handler_type"`
		Handler     handler `json:"http_handler_config"`
	}
	config, err := json.Marshal(map[string][]watch{"watches": {{
		Type: "service", Service: service, Token: s.ConsulToken, HandlerType: "http",
		Handler: handler{s.Outputs.WebhookURL + "/v1/routes/" + route + "/sync", map[string][]string{"Authorization": {"Bearer " + s.WebhookSecret}}},
	}}})
	if err != nil {
		return err
	}
	return s.Consul.Configure("watch-"+route+"-"+service, config)
}
