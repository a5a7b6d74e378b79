package policy

import "slices"

// AsksForKnownTargets reports whether the tool, or one of its cases, says if_tainted: known_targets.
func (t *Tool) AsksForKnownTargets() bool {
	return t.IfTainted == KnownTargets || slices.ContainsFunc(t.Cases, func(c Case) bool { return c.IfTainted == KnownTargets })
}
