package elbsim

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/smithy-go/encoding/cbor"
)

// serveCloudWatch speaks Smithy RPCv2 CBOR.
func (s *Sim) serveCloudWatch(w http.ResponseWriter, call Call, body []byte) bool {
	var out cbor.Map
	failure := s.perform(call, func(m moment, _ *Call) error {
		value, err := cbor.Decode(body)
		if err != nil {
			return refuse("SerializationException", "The request is not CBOR: %v", err)
		}
		in, _ := value.(cbor.Map)
		switch call.Action {
		case "GetMetricData":
			out, err = s.getMetricData(m.now, in)
		case "DescribeAlarms":
			out, err = s.describeAlarms(in)
		default:
			err = refuse("UnknownOperationException", "Operation '%s' is not simulated", call.Action)
		}
		return err
	})
	w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
	w.Header().Set("Content-Type", "application/cbor")
	if failure != nil {
		if failure.Code == Dropped {
			return false
		}
		out = cbor.Map{"__type": cbor.String(failure.Code), "message": cbor.String(failure.Message)}
		w.Header().Set("X-Amzn-Query-Error", failure.Code+";Sender")
		w.WriteHeader(failure.status)
	}
	_, _ = w.Write(cbor.Encode(out)) // the caller has hung up
	return true
}

// field returns the zero value for a member that is absent or of another type.
func field[T cbor.Value](m cbor.Map, name string) T {
	value, _ := m[name].(T)
	return value
}

func text(m cbor.Map, name string) string { return string(field[cbor.String](m, name)) }

func texts(m cbor.Map, name string) []string {
	var all []string
	for _, item := range field[cbor.List](m, name) {
		value, _ := item.(cbor.String)
		all = append(all, string(value))
	}
	return all
}

func timestamp(unix int64) cbor.Value { return &cbor.Tag{ID: 1, Value: cbor.Float64(unix)} }

var queryIDPattern = regexp.MustCompile(`^[a-z][a-zA-Z0-9_]*$`)

func (s *Sim) getMetricData(now time.Time, in cbor.Map) (cbor.Map, error) {
	start, badStart := cbor.AsTime(in["StartTime"])
	end, badEnd := cbor.AsTime(in["EndTime"])
	if badStart != nil || badEnd != nil || !start.Before(end) {
		return nil, invalid("The parameter StartTime must be less than the parameter EndTime")
	}
	queries := field[cbor.List](in, "MetricDataQueries")
	if err := inRange("The number of MetricDataQueries", len(queries), 1, 500); err != nil {
		return nil, err
	}
	results, seen := cbor.List{}, map[string]bool{}
	for _, item := range queries {
		query, _ := item.(cbor.Map)
		id := text(query, "Id")
		if seen[id] || !queryIDPattern.MatchString(id) {
			return nil, invalid("The query id '%s' must be unique and match %s", id, queryIDPattern)
		}
		seen[id] = true
		q, err := readMetricStat(field[cbor.Map](query, "MetricStat"))
		if err != nil {
			return nil, err
		}
		if query["ReturnData"] == cbor.Bool(false) {
			continue
		}
		q.start, q.end = start.Truncate(time.Minute).Unix(), end.Unix()
		// A period that starts inside the range is served whole.
		q.end += (q.period - (q.end-q.start)%q.period) % q.period
		points := s.points(q, now)
		if text(in, "ScanBy") != "TimestampAscending" {
			slices.Reverse(points)
		}
		results = append(results, metricResult(id, cmp.Or(text(query, "Label"), q.name), points))
	}
	page, next, err := cut(results, text(in, "NextToken"), s.opts.PageSize)
	return withToken(cbor.Map{"MetricDataResults": cbor.List(page)}, next), err
}

func withToken(out cbor.Map, token string) cbor.Map {
	if token != "" {
		out["NextToken"] = cbor.String(token)
	}
	return out
}

func metricResult(id, label string, points []point) cbor.Map {
	times, values := cbor.List{}, cbor.List{}
	for _, p := range points {
		times, values = append(times, timestamp(p.unix)), append(values, cbor.Float64(p.value))
	}
	return cbor.Map{
		"Id": cbor.String(id), "Label": cbor.String(label), "StatusCode": cbor.String("Complete"),
		"Timestamps": times, "Values": values,
	}
}

// readMetricStat leaves the series empty for a wrong namespace or dimensions, which match nothing.
func readMetricStat(stat cbor.Map) (metricQuery, error) {
	metric := field[cbor.Map](stat, "Metric")
	q := metricQuery{
		name: text(metric, "MetricName"), stat: text(stat, "Stat"), unit: text(stat, "Unit"),
		period: int64(field[cbor.Uint](stat, "Period")),
	}
	_, isPercentile := percentile(q.stat)
	switch {
	case stat == nil:
		return q, invalid("Each query needs a MetricStat; metric math is not simulated")
	case q.period == 0 || q.period%60 != 0:
		return q, invalid("The period must be a multiple of 60")
	case !isPercentile && !oneOf("Sum", "Average", "SampleCount")(q.stat):
		return q, invalid("The statistic '%s' is not valid", q.stat)
	}
	dimensions := map[string]string{}
	for _, item := range field[cbor.List](metric, "Dimensions") {
		dimension, _ := item.(cbor.Map)
		dimensions[text(dimension, "Name")] = text(dimension, "Value")
	}
	if text(metric, "Namespace") == "AWS/ApplicationELB" && len(dimensions) == 2 {
		q.series = series{dimensions["LoadBalancer"], dimensions["TargetGroup"]}
	}
	return q, nil
}

func (s *Sim) describeAlarms(in cbor.Map) (cbor.Map, error) {
	names, kinds := texts(in, "AlarmNames"), texts(in, "AlarmTypes")
	prefix, state := text(in, "AlarmNamePrefix"), text(in, "StateValue")
	size := int(cmp.Or(field[cbor.Uint](in, "MaxRecords"), 50))
	if len(names) > 100 || size > 100 || len(names) > 0 && prefix != "" {
		return nil, invalid("At most 100 alarms can be described at a time, by names or by a prefix")
	}
	if len(kinds) == 0 {
		kinds = []string{"MetricAlarm"}
	}
	var found []Alarm
	for _, name := range slices.Sorted(maps.Keys(s.alarms)) {
		a := s.alarms[name]
		if slices.Contains(kinds, a.kind()) && strings.HasPrefix(name, prefix) &&
			(len(names) == 0 || slices.Contains(names, name)) && (state == "" || state == a.State) {
			found = append(found, a)
		}
	}
	found, next, err := cut(found, text(in, "NextToken"), min(size, s.opts.PageSize))
	out := cbor.Map{"MetricAlarms": cbor.List{}, "CompositeAlarms": cbor.List{}, "LogAlarms": cbor.List{}}
	for _, a := range found {
		out[a.kind()+"s"] = append(field[cbor.List](out, a.kind()+"s"), cbor.Map{
			"AlarmName":             cbor.String(a.Name),
			"AlarmArn":              cbor.String("arn:aws:cloudwatch:" + s.opts.Region + ":" + s.opts.Account + ":alarm:" + a.Name),
			"StateValue":            cbor.String(a.State),
			"StateReason":           cbor.String(a.Reason),
			"StateUpdatedTimestamp": timestamp(a.updated.Unix()),
		})
	}
	return withToken(out, next), err
}

func (a Alarm) kind() string {
	switch {
	case a.Composite:
		return "CompositeAlarm"
	case a.Log:
		return "LogAlarm"
	}
	return "MetricAlarm"
}
