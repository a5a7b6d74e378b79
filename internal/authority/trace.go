package authority

import (
	"encoding/hex"
	"strings"
)

// TraceParent is a W3C traceparent of version 00 that is known to be well formed, or "".
type TraceParent string

// ParseTraceParent gives "" for a header that is not well formed, since a trace is never a reason to refuse.
func ParseTraceParent(header string) TraceParent {
	parts := strings.SplitN(strings.TrimSpace(header), "-", 5)
	if len(parts) < 4 || parts[0] == "ff" || (parts[0] == "00" && len(parts) > 4) {
		return ""
	}
	for i, size := range [...]int{2, 32, 16, 2} {
		isID := size > 2
		if len(parts[i]) != size || strings.Trim(parts[i], "0123456789abcdef") != "" || (isID && strings.Trim(parts[i], "0") == "") {
			return ""
		}
	}
	return TraceParent("00-" + strings.Join(parts[1:4], "-"))
}

// TraceID gives the trace's id, in hex.
func (p TraceParent) TraceID() string { return string(p[3:35]) }

// SpanID gives the span's id, in hex.
func (p TraceParent) SpanID() string { return string(p[36:52]) }

// Sampled reports whether the span is being recorded.
func (p TraceParent) Sampled() bool {
	flags, _ := hex.DecodeString(string(p[53:]))
	return flags[0]&1 == 1
}

// SpanOf gives the id of the span that stands for a grant or a call. Every process gets the same, with no shared state.
func SpanOf(id string) [8]byte {
	sum := sumOf(id)
	return [8]byte(sum[:8])
}
