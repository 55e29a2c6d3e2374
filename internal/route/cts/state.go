package cts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// stateVersion is the format of Terraform 0.12 and later.
const stateVersion = 4

type stateFile struct {
	Version   int `json:"version"`
	Resources []struct {
		Module    string `json:"module"`
		Mode      string `json:"mode"`
		Type      string `json:"type"`
		Instances []struct {
			Deposed    string          `json:"deposed"`
			Attributes json.RawMessage `json:"attributes"`
		} `json:"instances"`
	} `json:"resources"`
}

// deployed is what Terraform manages for one task.
type deployed struct {
	file   string
	rules  []liveRule
	groups []liveGroup
}

type liveRule struct {
	ARN         string `json:"arn"`
	ListenerARN string `json:"listener_arn"`
	Action      []struct {
		Type           string    `json:"type"`
		TargetGroupARN string    `json:"target_group_arn"`
		Forward        []forward `json:"forward"`
	} `json:"action"`
}

type forward struct {
	TargetGroup []share `json:"target_group"`
	Stickiness  []struct {
		Enabled  bool `json:"enabled"`
		Duration int  `json:"duration"`
	} `json:"stickiness"`
}

type share struct {
	ARN    string `json:"arn"`
	Weight int    `json:"weight"`
}

type liveGroup struct {
	ARN         string `json:"arn"`
	Name        string `json:"name"`
	TargetType  string `json:"target_type"`
	HealthCheck []struct {
		Path    string `json:"path"`
		Matcher string `json:"matcher"`
	} `json:"health_check"`
}

// forward returns the rule's forward action, whichever way the provider recorded it.
func (r liveRule) forward() forward {
	for _, a := range r.Action {
		switch {
		case a.Type != "forward":
		case len(a.Forward) > 0 && len(a.Forward[0].TargetGroup) > 0:
			return a.Forward[0]
		default:
			return forward{TargetGroup: []share{{a.TargetGroupARN, 1}}}
		}
	}
	return forward{}
}

// readStates returns each task's resources. CTS names the module after its task.
func readStates(paths []string) (map[string]*deployed, error) {
	tasks := map[string]*deployed{}
	for _, path := range paths {
		found, err := readState(path)
		if err != nil {
			return nil, err
		}
		for name, live := range found {
			if first := tasks[name]; first != nil {
				return nil, fmt.Errorf("%s and %s both hold task %q; give only the current state", first.file, path, name)
			}
			tasks[name] = live
		}
	}
	return tasks, nil
}

func readState(path string) (map[string]*deployed, error) {
	data, err := readText(path, maxStateBytes)
	if err != nil {
		return nil, err
	}
	const remedy = "write one with `terraform state pull` in the task's folder, with the task's workspace selected"
	var state stateFile
	if json.Unmarshal(data, &state) != nil || state.Version != stateVersion {
		return nil, fmt.Errorf("%s is not a Terraform state file of version %d; %s", path, stateVersion, remedy)
	}
	tasks := map[string]*deployed{}
	for _, resource := range state.Resources {
		kind := strings.Replace(resource.Type, "aws_alb_", "aws_lb_", 1)
		module, inModule := strings.CutPrefix(resource.Module, "module.")
		if resource.Mode != "managed" || !inModule || (kind != "aws_lb_listener_rule" && kind != "aws_lb_target_group") {
			continue
		}
		name, _, _ := strings.Cut(module, ".")
		live := cmp.Or(tasks[name], &deployed{file: path})
		tasks[name] = live
		for _, instance := range resource.Instances {
			switch {
			case instance.Deposed != "":
			case kind == "aws_lb_listener_rule":
				live.rules, err = appendDecoded(live.rules, instance.Attributes)
			default:
				live.groups, err = appendDecoded(live.groups, instance.Attributes)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: a resource of type %s is not as the AWS provider writes it (%w); %s", path, kind, err, remedy)
			}
		}
	}
	if len(tasks) == 0 {
		return nil, fmt.Errorf("%s holds no listener rule or target group of a task; %s", path, remedy)
	}
	return tasks, nil
}

func appendDecoded[T any](list []T, data []byte) ([]T, error) {
	var item T
	err := json.Unmarshal(data, &item)
	return append(list, item), err
}
