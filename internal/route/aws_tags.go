package route

import "strings"

// MaxTags is how many tags a file may put on one resource: AWS's 50, less 7 for canarysync's own,
// of which Name is one.
const MaxTags = 43

var tagKeyForm = newForm(`[\pL\pZ\pN_.:/=+@-]+`, 128, "letters, digits, spaces and _ . : / = + - @")

var tagValueForm = form{tagKeyForm.pattern, 256, tagKeyForm.wanted}

func checkTags(at place, tags map[string]string) {
	for _, key := range sortedKeys(tags) {
		entry := at.entry(key)
		entry.required(key, "the tag's key")
		entry.matches(key, tagKeyForm)
		entry.matches(tags[key], tagValueForm)
		for _, prefix := range []string{"aws:", "canarysync:"} {
			if strings.HasPrefix(strings.ToLower(key), prefix) {
				entry.fail("the prefix %s is reserved; use another key", prefix)
			}
		}
	}
	if n := countTags(tags); n > MaxTags {
		at.fail(tooManyTags, n, MaxTags)
	}
}

const tooManyTags = "would put %d tags on one resource, and AWS's limit leaves room for %d beside canarysync's own; remove some"

func countTags(layers ...map[string]string) int {
	keys := map[string]bool{}
	for _, tags := range layers {
		for key := range tags {
			keys[key] = true
		}
	}
	delete(keys, "Name")
	return len(keys)
}

func checkBalancerTags(at place, r Route, b AWS) {
	checkTags(at.key("lb_tags"), b.LBTags)
	// A sum is reported at the layer that takes it over the limit.
	layer := func(key string, tags map[string]string, under ...map[string]string) {
		checkTags(at.key(key), tags)
		if len(tags) == 0 || countTags(tags) > MaxTags || countTags(under...) > MaxTags {
			return
		}
		if n := countTags(append(under, tags)...); n > MaxTags {
			at.key(key).fail(tooManyTags, n, MaxTags)
		}
	}
	layer("target_group_tags", b.TargetGroupTags, r.Tags)
	layer("blue_tags", b.BlueTags, r.Tags, b.TargetGroupTags)
	layer("green_tags", b.GreenTags, r.Tags, b.TargetGroupTags)
	if len(b.BlueTags) > 0 && !r.HasBlue() {
		at.key("blue_tags").fail(needsBlue)
	}
}
