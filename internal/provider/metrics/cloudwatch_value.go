package metrics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/smithy-go"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/route"
)

// Read returns a metric's or an expression's value in each minute.
func (c *CloudWatch) Read(ctx context.Context, q checks.Question) ([]judge.Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	out, err := c.client(q.Place).GetMetricData(ctx, &cloudwatch.GetMetricDataInput{
		StartTime: &q.From, EndTime: &q.To, ScanBy: types.ScanByTimestampAscending, MetricDataQueries: valueQueries(q.Check),
	})
	if failure, ok := errors.AsType[smithy.APIError](err); ok && failure.ErrorCode() == "ValidationError" {
		return nil, fmt.Errorf("CloudWatch refuses the query: %.300q; try it in the console's Metrics page", failure.ErrorMessage())
	}
	switch {
	case err != nil:
		return nil, explain(q.Place, "GetMetricData", err)
	case len(out.MetricDataResults) > 1:
		return nil, fmt.Errorf("the expression gives %d series; reduce it to one with SUM() or MAX(), or leave out GROUP BY", len(out.MetricDataResults))
	case len(out.MetricDataResults) == 0:
		return nil, nil
	}
	result := out.MetricDataResults[0]
	if messages := slices.Concat(out.Messages, result.Messages); len(messages) > 0 {
		return nil, fmt.Errorf("the result may be incomplete: %.300q; narrow the expression", aws.ToString(messages[0].Value))
	}
	if result.StatusCode != types.StatusCodeComplete {
		return nil, explain(q.Place, "GetMetricData", fmt.Errorf("the result came back incomplete (status %q)", result.StatusCode))
	}
	var samples []judge.Sample
	for i := range min(len(result.Timestamps), len(result.Values)) {
		samples = append(samples, judge.Sample{At: result.Timestamps[i].UTC(), Value: result.Values[i]})
	}
	return samples, nil
}

func valueQueries(c route.Check) (queries []types.MetricDataQuery) {
	if c.Metric != "" {
		metric := &types.Metric{Namespace: &c.Namespace, MetricName: &c.Metric}
		for _, name := range slices.Sorted(maps.Keys(c.Dimensions)) {
			metric.Dimensions = append(metric.Dimensions, types.Dimension{Name: &name, Value: new(c.Dimensions[name])})
		}
		stat := &types.MetricStat{Metric: metric, Period: aws.Int32(60), Stat: &c.Statistic}
		queries = append(queries, types.MetricDataQuery{Id: new("m1"), MetricStat: stat, ReturnData: new(c.Expression == "")})
	}
	if c.Expression != "" {
		queries = append(queries, types.MetricDataQuery{Id: new("e1"), Expression: &c.Expression, Period: aws.Int32(60)})
	}
	return queries
}
