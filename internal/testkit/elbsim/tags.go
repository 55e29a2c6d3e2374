package elbsim

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const maxTags = 50

var tagPattern = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)

func checkTags(tags map[string]string) error {
	if len(tags) > maxTags {
		return refuse("TooManyTags", "A resource can have at most %d tags", maxTags)
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		switch value := tags[key]; {
		case key == "" || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256:
			return invalid("Tag '%s' must have a key of 1 to 128 characters and a value of up to 256", key)
		case !tagPattern.MatchString(key + value):
			return invalid("Tag '%s' failed to satisfy constraint: Member must satisfy regular expression pattern: %s", key, tagPattern)
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			return invalid("Tag keys starting with 'aws:' are reserved for internal use")
		}
	}
	return nil
}

// exists returns the not-found error of the ARN's own kind.
func (s *Sim) exists(t time.Time, arn string) error {
	var err error
	switch kind, _, _ := strings.Cut(resourceOf(arn), "/"); kind {
	case "loadbalancer":
		_, err = s.balancer(arn)
	case "listener":
		_, err = s.listener(arn)
	case "listener-rule":
		_, _, err = s.rule(t, arn)
	default:
		_, _, err = s.group(t, arn)
	}
	return err
}

func (s *Sim) tagsAt(t time.Time, arn string) map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, s.tags[arn].at(t))
	return tags
}

func (s *Sim) addTags(m moment, arn string, tags map[string]string) error {
	if err := s.exists(m.now, arn); err != nil {
		return err
	}
	next := s.tagsAt(m.now, arn)
	maps.Copy(next, tags)
	if err := checkTags(next); err != nil {
		return err
	}
	s.tags[arn] = s.tags[arn].with(m.from, next)
	return nil
}

func (s *Sim) removeTags(m moment, arn string, keys []string) error {
	if err := s.exists(m.now, arn); err != nil {
		return err
	}
	next := s.tagsAt(m.now, arn)
	for _, key := range keys {
		if err := checkTags(map[string]string{key: ""}); err != nil {
			return err
		}
		delete(next, key)
	}
	s.tags[arn] = s.tags[arn].with(m.from, next)
	return nil
}
