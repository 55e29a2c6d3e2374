package elbsim

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// metricMemory is how long recorded traffic is kept.
const metricMemory = 6 * time.Hour

// Counts is a group's traffic over some time.
type Counts struct {
	Requests int // every request for which a target was chosen, failed ones too
	// The targets' own answers. A 502 or 504 that the load balancer makes up is in none of them.
	Target2XX, Target3XX, Target4XX, Target5XX int
	ConnectionErrors                           int             // connections that were never established
	Latencies                                  []time.Duration // a sample for each answer
}

func (c *Counts) add(more Counts) {
	c.Requests += more.Requests
	c.Target2XX += more.Target2XX
	c.Target3XX += more.Target3XX
	c.Target4XX += more.Target4XX
	c.Target5XX += more.Target5XX
	c.ConnectionErrors += more.ConnectionErrors
	c.Latencies = append(c.Latencies, more.Latencies...)
}

// answer returns the counts of one answer. A 101 is in no class.
func answer(status int, latency time.Duration) Counts {
	c := Counts{Latencies: []time.Duration{latency}}
	if class := map[int]*int{2: &c.Target2XX, 3: &c.Target3XX, 4: &c.Target4XX, 5: &c.Target5XX}[status/100]; class != nil {
		*class = 1
	}
	return c
}

// series holds the two dimension values of a group's metrics.
type series struct{ balancer, group string }

func seriesOf(balancerARN, groupARN string) series {
	return series{strings.TrimPrefix(resourceOf(balancerARN), "loadbalancer/"), resourceOf(groupARN)}
}

// second is finer than any period, so that the latest minute can be served in part.
type second struct {
	unix int64
	Counts
}

func findSecond(seconds []second, unix int64) (int, bool) {
	return slices.BinarySearchFunc(seconds, unix, func(s second, unix int64) int { return int(s.unix - unix) })
}

func (s *Sim) record(key series, t time.Time, counts Counts) {
	oldest, _ := findSecond(s.metrics[key], s.clock.Now().Add(-metricMemory).Unix())
	seconds := s.metrics[key][oldest:]
	i, found := findSecond(seconds, t.Unix())
	if !found {
		seconds = slices.Insert(seconds, i, second{unix: t.Unix()})
	}
	seconds[i].add(counts)
	s.metrics[key] = seconds
}

// InjectMinute adds traffic that was never sent, spread over the minute that holds t. CloudWatch
// shows it as late as real traffic. Latencies, if any, are repeated to give a sample for each answer.
// It panics unless a rule names the group.
func (s *Sim) InjectMinute(groupARN string, t time.Time, counts Counts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g, _, err := s.group(s.clock.Now(), groupARN)
	check(err)
	b := g.balancer.at(s.clock.Now())
	if b == nil {
		check(invalid("Target group '%s' has no metrics, because no rule names it", groupARN))
	}
	const slots = 12
	sample := 0
	for i := range slots {
		share := func(total int) int { return total*(i+1)/slots - total*i/slots }
		part := Counts{
			Requests: share(counts.Requests), ConnectionErrors: share(counts.ConnectionErrors),
			Target2XX: share(counts.Target2XX), Target3XX: share(counts.Target3XX), Target4XX: share(counts.Target4XX), Target5XX: share(counts.Target5XX),
		}
		for n := part.Target2XX + part.Target3XX + part.Target4XX + part.Target5XX; n > 0 && len(counts.Latencies) > 0; n-- {
			part.Latencies = append(part.Latencies, counts.Latencies[sample%len(counts.Latencies)])
			sample++
		}
		s.record(seriesOf(b.ARN, groupARN), t.Truncate(time.Minute).Add(time.Duration(i)*time.Minute/slots), part)
	}
}

// metricQuery asks for one statistic of one metric.
type metricQuery struct {
	series           series
	name, stat, unit string
	start, end       int64
	period           int64
}

type point struct {
	unix  int64
	value float64
}

// points returns the periods that have data, oldest first.
func (s *Sim) points(q metricQuery, now time.Time) []point {
	seconds := s.metrics[q.series]
	first, _ := findSecond(seconds, q.start)
	last, _ := findSecond(seconds, min(q.end, now.Add(-s.opts.MetricLag).Unix()+1))
	var points []point
	for i := first; i < last; {
		start := seconds[i].unix - (seconds[i].unix-q.start)%q.period
		var sum Counts
		for ; i < last && seconds[i].unix < start+q.period; i++ {
			sum.add(seconds[i].Counts)
		}
		if value, ok := sum.statistic(q); ok {
			points = append(points, point{start, value})
		}
	}
	return points
}

func (c Counts) statistic(q metricQuery) (float64, bool) {
	if q.name == "TargetResponseTime" {
		if len(c.Latencies) == 0 || q.unit != "" && q.unit != "Seconds" {
			return 0, false
		}
		return latencyStatistic(c.Latencies, q.stat), true
	}
	count := map[string]int{
		"RequestCount":               c.Requests,
		"HTTPCode_Target_2XX_Count":  c.Target2XX,
		"HTTPCode_Target_3XX_Count":  c.Target3XX,
		"HTTPCode_Target_4XX_Count":  c.Target4XX,
		"HTTPCode_Target_5XX_Count":  c.Target5XX,
		"TargetConnectionErrorCount": c.ConnectionErrors,
	}[q.name]
	if count == 0 || q.unit != "" && q.unit != "Count" {
		return 0, false
	}
	if q.stat != "Sum" && q.stat != "SampleCount" {
		return 1, true // each event is a sample of 1
	}
	return float64(count), true
}

func latencyStatistic(samples []time.Duration, stat string) float64 {
	slices.Sort(samples)
	var sum time.Duration
	for _, d := range samples {
		sum += d
	}
	n := float64(len(samples))
	switch stat {
	case "SampleCount":
		return n
	case "Sum":
		return sum.Seconds()
	case "Average":
		return sum.Seconds() / n
	}
	percent, _ := percentile(stat)
	return samples[max(0, int(math.Ceil(percent*n/100))-1)].Seconds()
}

// percentile reads pNN, Minimum or Maximum.
func percentile(stat string) (float64, bool) {
	switch stat {
	case "Minimum":
		return 0, true
	case "Maximum":
		return 100, true
	}
	digits, ok := strings.CutPrefix(stat, "p")
	percent, err := strconv.ParseFloat(digits, 64)
	return percent, ok && err == nil && percent >= 0 && percent <= 100
}

// Alarm is a CloudWatch alarm. It is never evaluated: its state is what was set.
type Alarm struct {
	Name      string
	State     string // OK, ALARM or INSUFFICIENT_DATA
	Reason    string
	Composite bool
	Log       bool // on a query of CloudWatch Logs

	updated time.Time
}

// SetAlarm adds an alarm or replaces the one of that name.
func (s *Sim) SetAlarm(alarm Alarm) {
	s.mu.Lock()
	defer s.mu.Unlock()
	alarm.updated = s.clock.Now()
	s.alarms[alarm.Name] = alarm
}

// DeleteAlarm removes an alarm.
func (s *Sim) DeleteAlarm(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.alarms, name)
}
