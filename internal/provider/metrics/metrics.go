// Package metrics reads what releases are judged by: CloudWatch's metrics and alarms, and Prometheus.
package metrics

import "time"

// readTimeout bounds each read, retries included, so that a slow source cannot hold up an abort.
const readTimeout = 5 * time.Second
