package route

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// The limits of files that are read together. MaxRoutes, MaxValues and MaxExpandedBytes hold for their sum too.
const (
	MaxFiles      = 5000
	MaxTotalBytes = 32 << 20
	// maxEntries bounds the search of a folder that was given by mistake, such as a home folder.
	maxEntries = 50_000
)

var extensions = []string{".yaml", ".yml", ".json"}

// search lists the routes files that some paths name. It follows links and stops at whatever it cannot
// read, since the routes of a file that was passed over would be pruned.
type search struct {
	files []string
	// holds says of each file and folder that has been seen, by its real path, whether it is or has a routes file.
	holds   map[string]bool
	entries int
}

// find returns each file once, in the order of the paths and then of the names in a folder.
func find(paths []string) ([]string, error) {
	s := search{holds: map[string]bool{}}
	for _, path := range paths {
		if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
			s.file(path) // it may be a pipe; one that is missing is reported when it is read
		} else if found, err := s.folder(path); err != nil {
			return nil, err
		} else if !found {
			return nil, Problems{{File: path, Message: fmt.Sprintf("has no %s file; give a folder of routes files", either(extensions))}}
		}
		if len(s.files) > MaxFiles {
			return nil, Problems{{File: path, Message: fmt.Sprintf("makes more than %d files; give fewer at a time", MaxFiles)}}
		}
	}
	return s.files, nil
}

func (s *search) file(path string) {
	if id := realPath(path); !s.holds[id] {
		s.holds[id], s.files = true, append(s.files, path)
	}
}

func (s *search) folder(dir string) (found bool, err error) {
	id := realPath(dir)
	if found, seen := s.holds[id]; seen {
		return found, nil
	}
	s.holds[id] = false
	names, err := s.names(dir)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		holds, err := s.entry(filepath.Join(dir, name))
		if err != nil {
			return false, err
		}
		found = found || holds
	}
	s.holds[id] = found
	return found, nil
}

// names lists what a folder has that is not hidden, in order.
func (s *search) names(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, unreadable(dir, err)
	}
	defer f.Close()
	var names []string
	for {
		more, err := f.Readdirnames(1024)
		switch s.entries += len(more); {
		case errors.Is(err, io.EOF):
			slices.Sort(names)
			return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ".") }), nil
		case err != nil:
			return nil, unreadable(dir, err)
		case s.entries > maxEntries:
			return nil, Problems{{File: dir, Message: fmt.Sprintf("makes more than %d entries to search; give the folder that has the routes files", maxEntries)}}
		}
		names = append(names, more...)
	}
}

func (s *search) entry(path string) (found bool, err error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return false, unreadable(path, err)
	case info.IsDir():
		return s.folder(path)
	case !slices.Contains(extensions, strings.ToLower(filepath.Ext(path))):
		return false, nil
	case !info.Mode().IsRegular():
		return false, Problems{{File: path, Message: "is not an ordinary file; take it out of the folder"}}
	}
	s.file(path)
	return true, nil
}

// realPath is the same for every way to write a path, as far as that can be found out.
func realPath(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil || path == Stdin {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return resolved
	}
	return absolute
}

// contents returns a file's name in messages, and up to one byte more of it than a routes file may have.
func contents(path string, stdin io.Reader) (name string, data []byte, err error) {
	name, from := "stdin", stdin
	if path != Stdin {
		f, err := os.Open(path)
		if err != nil {
			return path, nil, unreadable(path, err)
		}
		defer f.Close()
		name, from = path, f
	}
	if data, err = io.ReadAll(io.LimitReader(from, MaxFileBytes+1)); err != nil {
		return name, nil, unreadable(name, err)
	}
	return name, data, nil
}
