package limit

import (
	"slices"

	"github.com/vicar/vicar/internal/rawjson"
	"github.com/vicar/vicar/internal/tree"
)

const (
	outside     = "is outside the allowed folders"
	notFollowed = "could not be followed on the disk"
	unfitFact   = "depends on a fact that the host has not stated, or that cannot stand in a path"
)

type under struct {
	folders []listedFolder
	except  []string
	local   bool
}

type listedFolder struct {
	*Folder
	except []*exception
	// globs are the exceptions, if they have no facts to fill in.
	globs globs
}

func compileUnder(limit *tree.Node, origin Origin) (check, error) {
	c := &under{local: true}
	var err error
	if local := limit.Get("local"); local != nil {
		if c.local, err = local.Bool(); err != nil {
			return nil, err
		}
	}
	c.folders, err = compileEach(limit.Get("under"), func(entry *tree.Node) (listedFolder, error) {
		folder, err := CompileFolder(entry, origin)
		return listedFolder{Folder: folder}, err
	})
	if err != nil {
		return nil, err
	}
	c.except, err = compileEach(limit.Get("except"), c.addException)
	return c, err
}

func (c *under) addException(entry *tree.Node) (string, error) {
	used := len(c.folders) == 0
	for i := range c.folders {
		folder := &c.folders[i]
		e, err := compileException(entry, folder.Folder)
		switch {
		case err != nil:
			return "", err
		case e == nil:
			continue
		case len(e.template) == 1:
			folder.globs = append(folder.globs, e.glob)
		default:
			folder.except = append(folder.except, e)
		}
		used = true
	}
	if !used {
		return "", entry.Errorf("the glob %q is in none of the folders; write it relative to them, with no / at the start", entry.Text)
	}
	return entry.Text, nil
}

func (f *listedFolder) exceptions(facts Facts) (globs, bool) {
	all := slices.Clip(f.globs)
	for _, e := range f.except {
		glob, ok := e.resolve(facts)
		if !ok {
			return nil, false
		}
		all = append(all, glob)
	}
	return all, true
}

func (c *under) refuse(v rawjson.Value, env *Env) string {
	if v.Kind() != rawjson.String {
		return notString
	}
	path, reason := cleanPath(v.Text())
	if reason != "" {
		return reason
	}
	if c.local {
		return c.refuseOnDisk(path, env)
	}
	var s standing
	var scratch pathBuffer
	for i := range c.folders {
		folder, stated := c.folders[i].path(env.Facts, scratch[:])
		except, ok := c.folders[i].exceptions(env.Facts)
		if !ok {
			return unfitFact
		}
		if s.unstated = s.unstated || !stated; stated {
			s.meet(path, folder, except)
		}
	}
	return s.refuse(path, env)
}

// standing is how one name of a path lies among the listed folders.
// One folder is enough to let it in, and one folder's exception to keep it out.
type standing struct{ inside, listed, excepted, unstated bool }

func (s *standing) meet(path, folder string, except globs) {
	if relative, ok := within(path, folder); ok {
		s.inside = true
		s.listed = s.listed || relative == ""
		s.excepted = s.excepted || except.cover(relative)
	}
}

func (s *standing) refuse(path string, env *Env) string {
	switch {
	case !s.inside && s.unstated:
		return unfitFact
	case !s.inside:
		return outside
	case s.excepted:
		return "is an excepted path, or inside one"
	}
	return env.refuseOwn(path, s.listed)
}

func (c *under) String() string {
	text := "an absolute path at or inside " + listingOf(c.folders, listedFolder.String)
	if len(c.except) > 0 {
		text += ", except " + listing(c.except)
	}
	return text
}
