package cts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// variables are the module's inputs.
type variables struct {
	ListenerARN          text `json:"listener_arn"`
	ListenerRulePriority text `json:"listener_rule_priority"`
	BlueTargetGroupARN   text `json:"blue_target_group_arn"`
	VPCID                text `json:"vpc_id"`
	GreenWeight          text `json:"green_weight"`
	ServiceKind          text `json:"service_kind"`
	EnableHealthCheck    text `json:"enable_health_check"`
	HealthCheckPath      text `json:"health_check_path"`
	HealthCheckMatcher   text `json:"health_check_matcher"`
	EnableStickiness     text `json:"enable_stickiness"`
	StickinessDuration   text `json:"stickiness_duration"`

	// unread lists the variables that are not the module's.
	unread []string
}

var variableNames = []string{
	"listener_arn", "listener_rule_priority", "blue_target_group_arn", "vpc_id", "green_weight", "service_kind",
	"enable_health_check", "health_check_path", "health_check_matcher", "enable_stickiness", "stickiness_duration",
}

// readVariables reads a task's variable files in order, so that a later value wins.
func readVariables(t task) (variables, error) {
	var vars variables
	given := keys{}
	for _, name := range t.VariableFiles {
		path, err := findVariableFile(string(name), filepath.Dir(t.file))
		if err != nil {
			return vars, err
		}
		data, err := readDocument(path)
		if err != nil {
			return vars, err
		}
		if err := decode(path, data, &vars, &given); err != nil {
			return vars, err
		}
	}
	vars.unread = given.except(variableNames...)
	return vars, nil
}

// findVariableFile looks where CTS does, and then beside the configuration, which has often been
// copied from the machine that CTS runs on.
func findVariableFile(name, configDir string) (string, error) {
	beside := filepath.Join(configDir, name)
	if filepath.IsAbs(name) {
		beside = filepath.Join(configDir, filepath.Base(name))
	}
	places := []string{name, beside}
	i := slices.IndexFunc(places, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
	if i < 0 {
		return "", fmt.Errorf("its variable file %s was not found; run this in the folder that Consul-Terraform-Sync runs in, or copy the file to %s", name, beside)
	}
	return places[i], nil
}
