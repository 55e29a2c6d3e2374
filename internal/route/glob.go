package route

import "strings"

// The patterns of an ALB's conditions have the wildcards * and ?.

// GlobCovers matches one pattern against another as if that were text, in which only * stands for
// a *, and only * or ? for a ?.
func GlobCovers(outer, inner string) bool {
	// matched[n] is whether the part of outer seen so far covers inner[:n].
	matched := make([]bool, len(inner)+1)
	matched[0] = true
	for _, symbol := range []byte(outer) {
		next := make([]bool, len(matched))
		for n := range next {
			switch {
			case symbol == '*':
				next[n] = matched[n] || n > 0 && next[n-1]
			case n > 0 && inner[n-1] != '*':
				next[n] = matched[n-1] && (symbol == '?' || symbol == inner[n-1])
			}
		}
		matched = next
	}
	return matched[len(inner)]
}

// GlobsMayMeet is false only where no text matches both patterns.
func GlobsMayMeet(a, b string) bool {
	const wildcards = "*?"
	switch {
	case !strings.ContainsAny(a, wildcards):
		return GlobCovers(b, a)
	case !strings.ContainsAny(b, wildcards):
		return GlobCovers(a, b)
	}
	headA, headB := a[:strings.IndexAny(a, wildcards)], b[:strings.IndexAny(b, wildcards)]
	tailA, tailB := a[strings.LastIndexAny(a, wildcards)+1:], b[strings.LastIndexAny(b, wildcards)+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) && (strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}
