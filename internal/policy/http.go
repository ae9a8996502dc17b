package policy

// HTTP secures the listener.
type HTTP struct{}

func (h *HTTP) validate(*checker) {}
