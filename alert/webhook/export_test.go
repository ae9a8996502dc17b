package webhook

// Sign lets tests compute a signature.
func Sign(key []byte, id, timestamp string, body []byte) string {
	return sign(key, id, timestamp, body)
}
