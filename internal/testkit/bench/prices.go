package bench

import "fmt"

// What the simulators cannot count. docs/performance.md lists these, and the prices' sources and dates.
const (
	// The functions' memory, in GB.
	smallMemory, scheduleMemory, reconcileMemory = 0.125, 0.25, 0.5
	// Computing takes no virtual time, so these seconds are added to what a function waited: for each
	// invocation, for each route in a sweep, and for each answer from Consul.
	invocationCompute, routeCompute, answerCompute = 0.020, 0.003, 0.003
	// platformLog is Lambda's START, END and REPORT lines, in bytes.
	platformLog = 350
	// idlePolls is a queue's empty receives in a month: five long polls of 20 seconds at a time.
	idlePolls = 15 * 60 * hoursPerMonth
	// secretReads is two warm functions reading their secret every five minutes.
	secretReads = 2 * 12 * hoursPerMonth
	// secretCount is the webhook's and a Consul token.
	secretCount = 2
)

// item is one line of the bill: dollars for each per of its amount, in us-east-1.
type item struct {
	name         string
	dollars, per float64
	amount       func(month) float64
}

const million = 1e6

var items = []item{
	{"Lambda invocations", 0.20, million, month.invocations},
	{"Lambda GB-seconds, arm64", 13.3334, million, month.compute},
	// Each message is also received and deleted.
	{"SQS FIFO requests", 0.50, million, func(m month) float64 { return m.usage[workSends] + 2*m.usage[workMessages] + idlePolls }},
	{"SQS standard requests", 0.40, million, func(m month) float64 { return m.usage[inboxSends] + 2*m.usage[inboxMessages] + idlePolls }},
	{"DynamoDB read units", 0.125, million, counted(readUnits)},
	{"DynamoDB write units", 0.625, million, counted(writeUnits)},
	{"Log MB, taken in and kept a month", 0.53, 1000, func(m month) float64 { return (m.usage[logBytes] + platformLog*m.invocations()) / million }},
	{"Metrics read by checks", 0.01, 1000, counted(metricsRead)},
	{"Schedule runs and events", 1, million, func(m month) float64 { return m.usage[schedules] + m.usage[notifications] }},
	{"Custom metrics", 0.30, 1, func(m month) float64 { return m.metrics }},
	{"Alarms", 0.10, 1, func(m month) float64 { return m.alarms }},
	{"Dashboard", 3, 1, fixed(1)},
	{"Secrets", 0.40, 1, fixed(secretCount)},
	{"Secret reads", 5, million, fixed(secretReads)},
}

func counted(q quantity) func(month) float64 { return func(m month) float64 { return m.usage[q] } }

func fixed(amount float64) func(month) float64 { return func(month) float64 { return amount } }

func (m month) invocations() float64 {
	return m.usage[webhooks] + m.usage[schedules] + m.usage[commands] + m.usage[reconciles]
}

// compute is in GB-seconds.
func (m month) compute() float64 {
	u := m.usage
	return smallMemory*(u[smallSeconds]+invocationCompute*(u[webhooks]+u[commands])) +
		scheduleMemory*(u[scheduleSeconds]+(invocationCompute+routeCompute*m.routes)*u[schedules]) +
		reconcileMemory*(u[reconcileSeconds]+invocationCompute*u[reconciles]+answerCompute*u[consulReads])
}

// bill has a row for each item and one for the total, and a column for each month.
func bill(months []month) [][]string {
	var rows [][]string
	totals := make([]float64, len(months))
	for _, it := range items {
		cells := []string{it.name, fmt.Sprintf("$%.2f", it.dollars)}
		if fine := fmt.Sprintf("$%g", it.dollars); len(fine) > len(cells[1]) {
			cells[1] = fine
		}
		if it.per > 1 {
			cells[1] += " per " + short(it.per)
		}
		for i, m := range months {
			cost := it.amount(m) / it.per * it.dollars
			totals[i] += cost
			cells = append(cells, fmt.Sprintf("$%.2f (%s)", cost, short(it.amount(m))))
		}
		rows = append(rows, cells)
	}
	last := []string{"**Total**", ""}
	for _, total := range totals {
		last = append(last, fmt.Sprintf("**$%.2f**", total))
	}
	return append(rows, last)
}

// short writes a number to three figures.
func short(n float64) string {
	switch {
	case n >= 0.9995*million:
		return fmt.Sprintf("%.3gM", n/million)
	case n >= 999.5:
		return fmt.Sprintf("%.3gk", n/1000)
	}
	return fmt.Sprintf("%.3g", n)
}
