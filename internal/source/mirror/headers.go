package mirror

import (
	"net/http"
	"time"
)

// settleTime is safely more than the one second to which servers round a file's time.
const settleTime = 2 * time.Second

// validators identify the copy in hand to a conditional request.
//
// nginx makes its ETag from a file's size and its time in whole seconds, so a
// second edit within that second can keep both validators. They are therefore
// used only if the copy was read after that second was over.
type validators struct {
	etag, lastModified string
	firstSeen          time.Time
	settled            bool
}

// update takes the validators of a full answer.
func (v *validators) update(h http.Header, now time.Time) {
	if etag, lastModified := h.Get("ETag"), h.Get("Last-Modified"); etag != v.etag || lastModified != v.lastModified {
		*v = validators{etag: etag, lastModified: lastModified, firstSeen: now}
	}
	modified, err := http.ParseTime(v.lastModified)
	fromFileTime := err == nil
	date, err := http.ParseTime(h.Get("Date"))
	oldEnough := err == nil && date.Sub(modified) >= settleTime
	v.settled = !fromFileTime || oldEnough || now.Sub(v.firstSeen) >= settleTime
}

// condition returns the header that makes a request conditional, or nil.
func (v *validators) condition() http.Header {
	switch {
	case v.settled && v.etag != "":
		return http.Header{"If-None-Match": {v.etag}}
	case v.settled && v.lastModified != "":
		return http.Header{"If-Modified-Since": {v.lastModified}}
	}
	return nil
}
