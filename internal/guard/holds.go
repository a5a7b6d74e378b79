package guard

// HoldsSecret reports whether the built-in secrets guardrail would refuse a text.
func HoldsSecret(text string) bool {
	return scanner(scanSecrets).layers("", text, maxLayers) != ""
}
