package httpbridge

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// metrics counts callers with credentials apart, and shows those counts only to
// their like. Otherwise a stranger could watch private skills being read and changed.
type metrics struct {
	node                    *prometheus.Registry
	anonymous, credentialed *traffic
}

// traffic is the requests of one class of callers.
type traffic struct {
	registry *prometheus.Registry
	times    map[*route]prometheus.Observer
	refusals *prometheus.CounterVec
}

func newMetrics(n *node.Node, version string) *metrics {
	m := &metrics{node: prometheus.NewRegistry()}
	m.node.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectNode(n, version, out) }),
	)
	return m
}

// track starts the series of each route.
func (m *metrics) track(table routes) {
	m.anonymous, m.credentialed = newTraffic("anonymous", table), newTraffic("token", table)
}

func newTraffic(caller string, table routes) *traffic {
	labels := prometheus.Labels{"caller": caller}
	times := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "skillnode_http_request_duration_seconds", Help: "Time to answer a request, by route.",
		ConstLabels: labels, Buckets: []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 15},
	}, []string{"method", "route"})
	t := &traffic{
		registry: prometheus.NewRegistry(),
		times:    map[*route]prometheus.Observer{},
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "skillnode_http_refusals_total", Help: "Requests answered with an error, by reason.", ConstLabels: labels,
		}, []string{"reason"}),
	}
	for _, r := range table {
		t.times[r] = times.WithLabelValues(r.method, r.name)
	}
	t.registry.MustRegister(times, t.refusals)
	return t
}

func (m *metrics) of(c *call) *traffic {
	if c.credentialed() {
		return m.credentialed
	}
	return m.anonymous
}

func (m *metrics) observe(c *call, r *route, took time.Duration) {
	m.of(c).times[r].Observe(took.Seconds())
}

func (m *metrics) refused(c *call, reason string) { m.of(c).refusals.WithLabelValues(reason).Inc() }

func collectNode(n *node.Node, version string, out chan<- prometheus.Metric) {
	report := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("skillnode_"+name, help, nil, labels), kind, value)
	}
	const gauge = prometheus.GaugeValue
	oneIf := map[bool]float64{true: 1}
	stats := n.Stats()
	report(gauge, "build_info", "The program's version.", 1, prometheus.Labels{"version": version})
	report(gauge, "peers", "Connected peers.", float64(stats.Peers), nil)
	report(gauge, "neighbours", "Peers that exchange notices of changes with this node.", float64(stats.Neighbours), nil)
	report(gauge, "ready", "1 once the first sync is done.", oneIf[n.Ready()], nil)
	report(gauge, "complete", "0 while the node has reason to think that it lacks skills.", oneIf[n.Complete()], nil)
	report(gauge, "sync_lag_seconds", "How long the last change by a known publisher took to arrive.", stats.SyncLag.Seconds(), nil)
	for _, capability := range skill.Types() {
		report(gauge, "skills", "Listed skills that are not private, by type.", float64(stats.Skills[capability]), prometheus.Labels{"type": string(capability)})
	}
	for reason, count := range stats.Refusals {
		report(prometheus.CounterValue, "refusals_total", "What the node turned away from peers, by reason.", float64(count), prometheus.Labels{"reason": reason})
	}
}

// problemGauges is made for each scrape, since the kinds that it shows depend on the caller.
func problemGauges(counts map[string]int) prometheus.Gatherer {
	gauges := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "skillnode_problems", Help: "What is wrong now, by kind."}, []string{"kind"})
	for kind, count := range counts {
		gauges.WithLabelValues(strings.ToValidUTF8(kind, "?")).Add(float64(count)) // a program's own source may name any kind
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(gauges)
	return registry
}

// callCounters is made for each scrape too, since a stranger must not see private skills being called.
func callCounters(counts map[door.CallKind]int) prometheus.Gatherer {
	counters := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "skillnode_calls_total", Help: "Calls that the node made for its own callers, or served to peers, by outcome.",
	}, []string{"role", "outcome"})
	roles := map[bool]string{false: "made", true: "served"}
	for _, role := range roles {
		counters.WithLabelValues(role, audit.CallDone) // so that the first call shows as a rise
	}
	for kind, count := range counts {
		counters.WithLabelValues(roles[kind.Served], kind.Outcome).Add(float64(count))
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(counters)
	return registry
}

func (m *metrics) get(c *call) error {
	inside, private := door.Of(c.node), c.grant.Private
	sources := prometheus.Gatherers{
		m.node, problemGauges(inside.ProblemCounts(private)), callCounters(inside.CallCounts(private)), m.anonymous.registry,
	}
	if private {
		sources = append(sources, m.credentialed.registry)
	}
	families, err := sources.Gather()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return err
		}
	}
	c.setHeaders().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	c.w.WriteHeader(http.StatusOK)
	c.sendBody(text.Bytes())
	return nil
}
