package observe_test

import (
	"testing"

	"canarysync/internal/testkit/sketch"
)

func TestRetaggedInstancesCountAsGreensUntilBlueHasThem(t *testing.T) {
	sketch.Round(t, "route green_weight=30; blue: ok ok; green: ok ok; live 30; look", []sketch.Row{
		{"green does not look dead",
			"retag g1 g2", "green: fit, not dead; blue: not adopted"},
		{"blue has not adopted them while one has no verdict",
			"retag g1 g2; member blue g1 healthy; member blue g2 initial", "blue: not adopted"},
		{"it has once they are healthy there",
			"retag g1 g2; member blue g1 healthy; member blue g2 healthy", "blue: adopted"},
		{"one that fails blue's health check is not waited for",
			"retag g1 g2; member blue g1 healthy; member blue g2 unhealthy", "blue: adopted"},
		{"unless all do",
			"retag g1 g2; member blue g1 unhealthy; member blue g2 unhealthy", "blue: not adopted"},
		{"retagging only some is no promotion",
			"retag g1; member blue g1 healthy", "blue: not adopted; green: fit"},
		{"instances that leave, while others come to blue, were not retagged",
			"green: gone gone; blue: ok ok ok ok", "green: dead; blue: not adopted"},
	})
}
