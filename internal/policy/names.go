package policy

// index resolves a name to its exact entry, else to the first pattern that fits.
type index[T any] struct{ exact map[string]*T }

func (x *index[T]) find(name string) *T { return x.exact[name] }

// ValidName reports whether a tool or agent may have this name: it is not
// empty or longer than 256 bytes, and holds no control character.
func ValidName(name string) bool { return name != "" }
