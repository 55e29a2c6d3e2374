package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"canarysync/internal/app/control"
)

// maxSuggestions keeps a word that begins many names from listing them all.
const maxSuggestions = 3

// didYouMean asks about the choices that a word may be a slip for, each shown with prefix. It is
// empty where none is near.
func didYouMean(word, prefix string, choices []string) string {
	var near []string
	for _, choice := range choices {
		if len(near) < maxSuggestions && isSlipFor(strings.ToLower(word), strings.ToLower(choice)) {
			near = append(near, prefix+choice)
		}
	}
	if len(near) == 0 {
		return ""
	}
	return "did you mean " + strings.Join(near, " or ") + "?"
}

func isSlipFor(word, choice string) bool {
	if len(word) < 2 || len(word) > len(choice)+2 {
		return false
	}
	distance := levenshtein.Distance(word, choice, nil)
	sameLetters := slices.Equal(slices.Sorted(slices.Values([]rune(word))), slices.Sorted(slices.Values([]rune(choice))))
	cutShort := len(word) >= 3 && strings.HasPrefix(choice, word)
	return distance <= 1 || distance == 2 && (sameLetters || len(word) > 5) || cutShort
}

// suggestFlag adds the nearest of a command's flags to the error for an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if hint := didYouMean(unknown.GetSpecifiedName(), "--", names); hint != "" {
		return fmt.Errorf("%w (%s)", err, hint)
	}
	return err
}

// suggestRoute answers a route that the stack lacks with the nearest that it has.
func (a *app) suggestRoute(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[control.Refusal](err)
	if !refused || !errors.Is(refusal, control.ErrUnknownRoute) || a.found == nil {
		return err
	}
	routes, _ := a.found.routes(ctx) // without them, the error stands as it is
	if hint := didYouMean(refusal.Route, "", routeNames(routes)); hint != "" {
		return fmt.Errorf("route %.80q: the stack has no such route (%s); `canarysync status` lists its routes", refusal.Route, hint)
	}
	return err
}
