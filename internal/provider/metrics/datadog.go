package metrics

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/provider/web"
	"canarysync/internal/route"
)

// Datadog queries metrics. It uses version 1 of the API, whose one query may hold arithmetic, such as a ratio.
type Datadog struct {
	Client  *http.Client
	Secrets web.Secrets
}

type datadogAnswer struct {
	Status string `json:"status"`
	// Error comes with a 200, and Errors with any other status.
	Error  string   `json:"error"`
	Errors []string `json:"errors"`
	Series []struct {
		// Points are a time in milliseconds and a value, which is null where there is none.
		Points [][2]*float64 `json:"pointlist"`
	} `json:"series"`
}

// Read returns the mean of the query's points in each minute.
func (d Datadog) Read(ctx context.Context, q checks.Question) ([]judge.Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	req, err := d.request(ctx, q)
	if err != nil {
		return nil, err
	}
	got, err := web.Do(d.Client, req)
	if err != nil {
		return nil, fmt.Errorf("no result from %s: %w; check that the function's network can reach it", req.URL.Host, err)
	}
	if err := refusal(req.URL.Host, got, "site, api_key_secret and app_key_secret, and that the application key has the scope timeseries_query", q.Now); err != nil {
		return nil, err
	}
	var answer datadogAnswer
	readable := json.Unmarshal(got.Body, &answer) == nil
	switch fault := cmp.Or(answer.Error, strings.Join(answer.Errors, "; ")); {
	case fault != "":
		return nil, fmt.Errorf("the query failed: %.300q; try it in Datadog's Metrics Explorer", fault)
	case !readable || got.Status != http.StatusOK || answer.Status != "ok":
		return nil, fmt.Errorf("%s answered %s with no query result; if this lasts, see Datadog's status page", req.URL.Host, got)
	case len(answer.Series) > 1:
		return nil, fmt.Errorf("the query gives %d series; reduce it to one by leaving out `by {...}`", len(answer.Series))
	case len(answer.Series) == 0:
		return nil, nil
	}
	return minuteMeans(answer.Series[0].Points, q.From, q.To), nil
}

func (d Datadog) request(ctx context.Context, q checks.Question) (*http.Request, error) {
	query := url.Values{"query": {q.Check.Query}, "from": {strconv.FormatInt(q.From.Unix(), 10)}, "to": {strconv.FormatInt(q.To.Unix(), 10)}}
	address := "https://api." + cmp.Or(q.Check.Site, route.DatadogSites[0]) + "/api/v1/query?" + query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, err
	}
	apiKey, err := d.Secrets.Get(ctx, q.Check.APIKeySecret)
	if err != nil {
		return nil, fmt.Errorf("api_key_secret: %w", err)
	}
	appKey, err := d.Secrets.Get(ctx, q.Check.AppKeySecret)
	if err != nil {
		return nil, fmt.Errorf("app_key_secret: %w", err)
	}
	req.Header.Set("DD-API-KEY", apiKey)
	req.Header.Set("DD-APPLICATION-KEY", appKey)
	return req, nil
}

func minuteMeans(points [][2]*float64, from, to time.Time) (samples []judge.Sample) {
	for minute := from; minute.Before(to); minute = minute.Add(time.Minute) {
		sum, n := 0.0, 0.0
		for _, p := range points {
			if p[0] != nil && p[1] != nil && time.UnixMilli(int64(*p[0])).Truncate(time.Minute).Equal(minute) {
				sum, n = sum+*p[1], n+1
			}
		}
		if n > 0 {
			samples = append(samples, judge.Sample{At: minute, Value: sum / n})
		}
	}
	return samples
}
