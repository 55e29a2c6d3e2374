package record_test

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"canarysync/internal/app/record"
	"canarysync/internal/core/catalog"
	"canarysync/internal/core/lb"
	"canarysync/internal/core/notice"
	"canarysync/internal/core/rollout"
	"canarysync/internal/testkit/elbsim"
	"canarysync/internal/testkit/rig"
)

// measuring notes the largest item that a table is asked to store.
type measuring struct {
	record.Table
	largest int
}

func (m *measuring) Put(ctx context.Context, item record.Item) (int64, error) {
	m.largest = max(m.largest, len(item.Body))
	return m.Table.Put(ctx, item)
}

func TestFiveGroupsOf900InstancesASideFitInOneItem(t *testing.T) {
	const groups, perSide = 5, 900
	r := rig.New(rig.Options{Sim: elbsim.Options{Initial: elbsim.None, Quotas: elbsim.Quotas{TargetsPerGroup: 2 * perSide, TargetsPerALB: 2 * perSide * groups}}})
	table := &measuring{Table: r.Worker.Records.Table}
	r.Worker.Records.Table = table
	routes := "version: 1\nroutes:\n  - name: web\n    consul: {service: web, blue: {tags: [blue]}, green: {tags: [green]}}\n    rollout: {steps: [{weight: 100, hold: 1m}]}\n    load_balancers:\n"
	for i := range groups {
		group := r.AWS.AddGroup(elbsim.Group{Name: fmt.Sprint("group-", i)})
		r.AWS.AddRule(r.Listener, elbsim.Rule{Priority: i + 1, Conditions: []elbsim.Condition{elbsim.Paths(fmt.Sprint("/", i))}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
		routes += "      - {type: target_group, green_target_group_arn: " + group + "}\n"
	}
	highPort := func(i *catalog.Instance) { i.Port = 31000 }
	r.Start("v1", perSide, rig.Tagged("blue"), highPort)
	r.Start("v2", perSide, rig.Tagged("green"), highPort)
	require.NoError(t, r.Apply(routes))
	r.Run(time.Second)
	require.NoError(t, r.Do(rollout.Start))
	r.Run(6 * time.Second)

	state := r.Web().State
	require.Len(t, state.Rollout.Release.Judged, perSide)
	require.Len(t, state.Balancers, groups)
	for _, b := range state.Balancers {
		written := map[lb.Verb]int{}
		for _, w := range b.Memory.Writes {
			written[w.Verb] += len(w.Targets)
		}
		require.Equal(t, []int{2 * perSide, perSide}, []int{written[lb.Register], written[lb.Deregister]})
		require.Equal(t, []int{perSide, perSide}, []int{len(b.Memory.Sides.Blue.Targets), len(b.Memory.Sides.Green.Targets)})
	}
	t.Logf("the largest state had %d bytes", table.largest)
	require.Less(t, table.largest, record.MaxBody)
}

// cramped is a table whose items may hold no list of targets.
type cramped struct{ record.Table }

func (c cramped) Put(ctx context.Context, item record.Item) (int64, error) {
	if bytes.Contains(item.Body, []byte(`"targets":[`)) {
		return 0, record.ErrTooLarge
	}
	return c.Table.Put(ctx, item)
}

func TestAStateThatIsTooLargeGoesOnWithoutItsTargetsAndSaysSo(t *testing.T) {
	r := rig.New(rig.Options{})
	r.Worker.Records.Table = cramped{r.Worker.Records.Table}
	group := r.AWS.AddGroup(elbsim.Group{Name: "only"})
	r.AWS.AddRule(r.Listener, elbsim.Rule{Priority: 1, Conditions: []elbsim.Condition{elbsim.Hosts(rig.Host)}, Actions: []elbsim.Action{elbsim.ForwardTo(group)}})
	blue := r.Start("v1", 2, rig.Tagged("blue"))
	require.NoError(t, r.Apply(`{version: 1, routes: [{name: web, consul: {service: web, blue: {tags: [blue]}, green: {tags: [green]}},
  load_balancers: [{type: target_group, green_target_group_arn: "`+group+`"}]}]}`))
	r.Run(2 * time.Minute)
	require.ElementsMatch(t, rig.Targets(blue), r.AWS.API().Group("only").Addrs())
	_, said := r.Web().State.Report.Notice(notice.StateTooLarge)
	require.True(t, said)
}
