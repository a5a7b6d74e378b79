package journal

// TypeErase is the type of the event that follows a stream's erased events. Without it, they do not verify.
const TypeErase = "erase"

// Removal names the streams that lose something. All lose their rows.
type Removal struct {
	// Erase keeps only the headers, digests and hashes of these streams' events.
	Erase []string
	// Delete keeps nothing of these.
	Delete []string
}
