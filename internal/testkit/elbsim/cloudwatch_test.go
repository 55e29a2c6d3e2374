package elbsim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/stretchr/testify/require"

	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/elbsim"
)

// metric reads blue's series over the last ten minutes, newest first.
func (w *world) metric(name, stat string) []float64 {
	w.t.Helper()
	_, balancer, _ := strings.Cut(w.alb, ":loadbalancer/")
	out, err := cloudwatch.NewFromConfig(config(w.Transport())).GetMetricData(w.t.Context(), &cloudwatch.GetMetricDataInput{
		StartTime: new(w.clock.Now().Add(-10 * time.Minute)), EndTime: new(w.clock.Now()),
		MetricDataQueries: []types.MetricDataQuery{{Id: new("m"), MetricStat: &types.MetricStat{
			Period: new(int32(60)), Stat: &stat,
			Metric: &types.Metric{Namespace: new("AWS/ApplicationELB"), MetricName: &name, Dimensions: []types.Dimension{
				{Name: new("LoadBalancer"), Value: &balancer},
				{Name: new("TargetGroup"), Value: new(w.blue[strings.Index(w.blue, "targetgroup/"):])},
			}},
		}}},
	})
	require.NoError(w.t, err)
	result := out.MetricDataResults[0]
	require.Len(w.t, result.Timestamps, len(result.Values))
	for _, at := range result.Timestamps {
		require.WithinDuration(w.t, w.clock.Now(), at, 10*time.Minute)
		require.Zero(w.t, at.Second())
	}
	return result.Values
}

func TestMetricsComeLateAndSparseFromRealTraffic(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	backend := app.New("web", "v1")
	backend.SetErrorShare(0.1)
	backend.SetLatency(w.clock, 250*time.Millisecond)
	w.SetHandler(blueAddr, backend)
	w.driver.Send(20)
	w.clock.Advance(time.Minute)
	w.SetUp(blueAddr, false)
	w.driver.Send(3)
	require.Empty(t, w.metric("RequestCount", "Sum"))

	w.clock.Advance(90 * time.Second)
	require.Equal(t, []float64{3, 20}, w.metric("RequestCount", "Sum"))
	require.Equal(t, []float64{2}, w.metric("HTTPCode_Target_5XX_Count", "Sum"))
	require.Equal(t, []float64{3}, w.metric("TargetConnectionErrorCount", "Sum"))
	require.Equal(t, []float64{0.25}, w.metric("TargetResponseTime", "p99"))
	require.Equal(t, []float64{20}, w.metric("TargetResponseTime", "SampleCount"))
	w.alb += "0"
	require.Empty(t, w.metric("RequestCount", "Sum"), "wrong dimensions")
}

func TestTheLatestMinuteIsPartial(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	w.InjectMinute(w.blue, w.clock.Now(), elbsim.Counts{Requests: 120, Target2XX: 120, Latencies: []time.Duration{time.Second, 3 * time.Second}})
	w.clock.Advance(119 * time.Second)
	require.Equal(t, []float64{60}, w.metric("RequestCount", "Sum"))
	w.clock.Advance(30 * time.Second)
	require.Equal(t, []float64{120}, w.metric("RequestCount", "Sum"))
	require.Equal(t, []float64{1}, w.metric("TargetResponseTime", "p50"))
	require.Equal(t, []float64{3}, w.metric("TargetResponseTime", "p50.5"))
}

func TestCompositeAlarmsAreListedOnlyWhenAskedFor(t *testing.T) {
	w := newWorld(t, elbsim.Options{})
	w.SetAlarm(elbsim.Alarm{Name: "errors", State: "OK"})
	w.SetAlarm(elbsim.Alarm{Name: "any", State: "ALARM", Composite: true})
	client := cloudwatch.NewFromConfig(config(w.Transport()))
	in := &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{"errors", "any", "missing"}}
	out, err := client.DescribeAlarms(t.Context(), in)
	require.NoError(t, err)
	require.Len(t, out.MetricAlarms, 1)
	require.Empty(t, out.CompositeAlarms)

	in.AlarmTypes = []types.AlarmType{types.AlarmTypeCompositeAlarm}
	out, err = client.DescribeAlarms(t.Context(), in)
	require.NoError(t, err)
	require.Equal(t, types.StateValueAlarm, out.CompositeAlarms[0].StateValue)

	w.Before(func(elbsim.Call) elbsim.Fault { return elbsim.Fault{Code: "Throttling"} })
	requireCode(t, "Throttling", errOf(client.DescribeAlarms(t.Context(), in)))
}
