// Package export reads a stack's routes back as routes files.
package export

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"canarysync/internal/app/control"
	"canarysync/internal/app/record"
	"canarysync/internal/core/plan"
	"canarysync/internal/route"
)

// Files returns the named routes, or else all, as a file for each owner, by owner. Routes that are being
// deleted are only named, since applying them would keep them.
func Files(ctx context.Context, c *control.Control, names []string) (files []route.File, leaving []string, err error) {
	intents, err := read(ctx, c, names)
	if err != nil {
		return nil, nil, err
	}
	byOwner := map[string][]route.Route{}
	for _, intent := range intents {
		if def := intent.Route; intent.Leave == plan.Stay {
			byOwner[def.Owner] = append(byOwner[def.Owner], def)
		} else {
			leaving = append(leaving, def.Name)
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		files = append(files, route.File{Version: route.Version, Owner: owner, Routes: byOwner[owner]})
	}
	return files, leaving, nil
}

// read fails if any record does not open: a later prune would delete a route that an export lacks.
func read(ctx context.Context, c *control.Control, names []string) (intents []record.Intent, err error) {
	if len(names) == 0 {
		return c.Records.Intents(ctx)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		r, err := c.Route(ctx, name)
		if err != nil {
			return nil, err
		}
		if r.Intent.Leave != plan.Stay {
			return nil, control.Refusal{Route: name, Err: errors.New("it is being deleted, and applying its export would keep it; leave it out")}
		}
		intents = append(intents, r.Intent)
	}
	return intents, nil
}

// Check returns what keeps a file from being applied, as when an earlier release stored what this one refuses.
func Check(name string, file route.File) route.Problems {
	_, err := route.Parse(name, route.Marshal(file))
	problems, _ := errors.AsType[route.Problems](err)
	return problems
}

// Name is a file's name in a folder. With its prefix, no owner makes a hidden file or takes the name of the ownerless.
func Name(file route.File) string {
	if file.Owner == "" {
		return "no-owner.yaml"
	}
	return "owner-" + file.Owner + ".yaml"
}

// Write puts files in a folder, which it makes if need be. It replaces no file.
func Write(dir string, files []route.File) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range files {
		if _, err := root.Lstat(Name(file)); err == nil {
			return fmt.Errorf("%s is there already", filepath.Join(dir, Name(file)))
		}
	}
	for _, file := range files {
		f, err := root.OpenFile(Name(file), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		_, err = f.Write(route.Marshal(file))
		if err := errors.Join(err, f.Close()); err != nil {
			// Half a file may be a valid one with fewer routes.
			return errors.Join(err, root.Remove(Name(file)))
		}
	}
	return nil
}
