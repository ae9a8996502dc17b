package notify

import (
	"encoding/json"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// nameTheWebhook gives the signed webhook its key. Version 1 called it "url", whatever its address.
func (d *Dispatcher) nameTheWebhook() {
	for _, r := range d.state.Records {
		if to := d.sink.Destinations(); r.Posts["url"] != nil && len(to) > 0 {
			r.Posts[to[0].Key] = r.Posts["url"]
			delete(r.Posts, "url")
		}
	}
}

// giveMembers reads versions 1 and 2, where a record was one incident and had a member's fields itself.
func giveMembers(s *state, text []byte) error {
	var old struct{ Records map[string]*member }
	if err := json.Unmarshal(text, &old); err != nil {
		return err
	}
	for id, r := range s.Records {
		m := old.Records[id]
		if r == nil || m == nil {
			continue
		}
		r.Members, r.Woke = []*member{m}, r.First
		if m.Latest != nil {
			m.Paging, m.Harm = !m.Ended && m.Latest.Severity == alert.Page, m.Latest.Harm
		}
		for _, p := range r.Posts {
			if p != nil && p.Seq > 0 {
				p.Told.Lead, p.Told.Named = id, p.Told.HasKey || (m.Latest != nil && p.Told.Kind == m.Latest.Kind && alertinfo.PagesWithCause(m.Latest))
			}
		}
	}
	return nil
}
