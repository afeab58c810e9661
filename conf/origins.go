package conf

// An Origin says that a source's events have a header that names where they were
// read, such as a topic, so that a sink can avoid sending them back there.
type Origin struct {
	Header string
	// Matches reports whether the source reads the named place.
	Matches func(name string) bool
}

// DeclareOrigin is called by a source as it is configured.
func (s *Section) DeclareOrigin(o Origin) {
	s.origins = append(s.origins, o)
}

// Origins returns, for a sink, those of the sources that feed its channel.
// Sources must be configured first.
func (s *Section) Origins() []Origin {
	var origins []Origin
	for _, source := range s.feeders {
		origins = append(origins, source.origins...)
	}
	return origins
}

// linkFeeders tells each sink which sources feed it.
func (a *Agent) linkFeeders() {
	byChannel := map[string][]*Section{}
	for _, source := range a.Sources {
		for _, channel := range source.Channels {
			byChannel[channel] = append(byChannel[channel], source.Section)
		}
	}
	for _, sink := range a.Sinks {
		sink.feeders = byChannel[sink.Channel]
	}
}
