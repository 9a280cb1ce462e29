package httpbridge

import (
	"cmp"
	"net/http"

	"github.com/skillnode/skillnode/internal/view"
)

// A base is a prefix under which the views for stock clients show a part of the network.
type base struct {
	prefix   string
	audience audience
	// publisher is whose skills it holds, unless the prefix says. With neither, it holds the fleet's.
	publisher string
}

var oneSkill = base{prefix: "/peers/{peer}/skills/{id}", audience: members}

func allBases(self string) []base {
	return []base{{"", ownSkills, self}, {"/fleet", members, ""}, {"/peers/{peer}", members, ""}, oneSkill}
}

// route returns a view's route under the base. Under every base it has the same name.
func (b base) route(path string, serve handler, errorBody func(*view.Error) any) *route {
	narrowed := func(c *call) error {
		c.Base = view.Base{Publisher: cmp.Or(c.Vars["peer"], b.publisher), ID: c.Vars["id"]}
		return serve(c)
	}
	return &route{http.MethodGet, nameOf(path), parsePattern(b.prefix + path), b.audience, narrowed, errorBody}
}
