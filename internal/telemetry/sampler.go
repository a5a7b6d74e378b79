package telemetry

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/vicar/vicar/internal/authority"
)

// sampler keeps or drops a run as a whole, by what never changes in it, so all processes agree.
type sampler struct {
	followsParent bool
	ratio         float64
}

func (s *sampler) read(env environment) error {
	var name string
	name, s.followsParent = strings.CutPrefix(cmp.Or(env.word("OTEL_TRACES_SAMPLER"), "parentbased_always_on"), "parentbased_")
	switch name {
	case "always_on":
		s.ratio = 1
	case "always_off":
	case "traceidratio":
		var err error
		if s.ratio, err = strconv.ParseFloat(cmp.Or(env.get("OTEL_TRACES_SAMPLER_ARG"), "1"), 64); err == nil && s.ratio >= 0 && s.ratio <= 1 {
			return nil
		}
		return errors.New("OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1")
	default:
		return errors.New("OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, with or without parentbased_ before it")
	}
	return nil
}

func (s *sampler) keeps(origin *authority.Origin) bool {
	switch {
	case origin.TraceID == "":
		return false
	case s.followsParent && origin.TraceParent != "":
		return origin.TraceParent.Sampled()
	case s.ratio == 1:
		return true
	}
	// This is the rule of OpenTelemetry's Go SDK.
	low, _ := strconv.ParseUint(origin.TraceID[16:], 16, 64)
	return low>>1 < uint64(s.ratio*(1<<63))
}
