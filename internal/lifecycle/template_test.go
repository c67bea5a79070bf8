package lifecycle_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/backend/memory"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
)

func templateOf(setup ...string) spec.Template {
	return spec.Template{Image: memory.Image, Pull: spec.PullMissing, Network: "none", Setup: setup}
}

func (l *lab) tryBuild(config spec.Template) (doc *record.Template, a answer) {
	a = l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) (err error) {
		doc, err = m.BuildTemplate(ctx, config, nil)
		return err
	})
	return doc, a
}

func (l *lab) build(config spec.Template) *record.Template {
	l.Helper()
	doc, a := l.tryBuild(config)
	a.ok()
	return doc
}

func (l *lab) destroyTemplate(id string) {
	l.Helper()
	l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error { return m.Templates.Destroy(ctx, id) }).ok()
}

func from(template *record.Template) setting {
	return func(s *spec.Sandbox) { s.Image, s.TemplateID, s.Workdir = "", template.ID, "" }
}

func (l *lab) engineIsEmpty() {
	l.Helper()
	records, instances, parts := l.engine.Objects()
	expect(l, "what is left", fmt.Sprint(records, instances, parts), "[] [] []")
}

// crashingAt gives a lab whose runs die at the nth call on the back end, counted from 0, and says whether one did.
func (l *lab) crashingAt(n int) (_ *lab, crashed *bool) {
	crashed = new(bool)
	var mu sync.Mutex
	return l.intercepted(func(_ context.Context, client *memory.Client, call memory.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if call.After {
			return nil
		}
		if n--; n == -1 {
			*crashed = true
			client.Crash()
		}
		return nil
	}), crashed
}

// atEveryCrash runs a test with a crash at the first call, then at the second, and so on until none is left to crash at.
func atEveryCrash(t *testing.T, test func(l, doomed *lab)) {
	for n, again := 0, true; again && !t.Failed(); n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			inLab(t, func(l *lab) {
				doomed, crashed := l.crashingAt(n)
				test(l, doomed)
				if again = *crashed; n == 0 && !again {
					l.Fatal("nothing crashed")
				}
			})
		})
	}
}

func TestASandboxGoesOnTopOfItsTemplate(t *testing.T) {
	inLab(t, func(l *lab) {
		config := templateOf("echo template >> log")
		config.Workdir, config.User, config.Env = "/course", "1000", map[string]string{"A": "template", "B": "template"}
		l.create(from(l.build(config)), func(s *spec.Sandbox) {
			s.Setup, s.Env = []string{"echo sandbox >> log"}, map[string]string{"B": "sandbox"}
		}).ok()
		expect(l, "the log", l.read("/course/log"), "template\nsandbox\n")
		s := l.observe()
		expect(l, "the user", s.User(), "1000")
		expect(l, "the variables", s.Env(), map[string]string{"A": "template", "B": "sandbox"})
	})
}

func TestAnotherUserThanTheTemplatesOwnsTheWorkdir(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(from(l.build(templateOf("echo starter > task"))), func(s *spec.Sandbox) { s.User = "1000:1000" }).ok()
		owner, err := l.engine.FileOwner(l.id, "/workspace/task")
		l.must(err)
		expect(l, "the owner", owner, "1000:1000")
	})
}

func TestADeletedTemplateServesColdStartsAndGoesWithItsLastSandbox(t *testing.T) {
	inLab(t, func(l *lab) {
		template := l.build(templateOf("echo installed > /tool"))
		l.create(from(template), disposable, ephemeral).ok()
		l.destroyTemplate(template.ID)
		l.exec("echo changed > /tool").ok()
		l.cli("stop").ok()
		expect(l, "what gc takes", l.gc(false), nil)
		l.cli("start").ok()
		expect(l, "the tool", l.read("/tool"), "installed\n")

		l.checkout().createAgain(func(s *spec.Sandbox) { s.Name = "late" }).fails("Template not found")
		l.destroy().ok()
		l.engineIsEmpty()
	})
}

func TestAFailedBuildShowsItsOutputAndLeavesNothing(t *testing.T) {
	inLab(t, func(l *lab) {
		_, a := l.tryBuild(templateOf("true", "echo no such package; exit 3"))
		a.fails("Setup script 2 of the template", "no such package", "Nothing was kept")
		l.engineIsEmpty()
	})
}

func TestABuildReportsItsStepsAndTheirOutput(t *testing.T) {
	inLab(t, func(l *lab) {
		var steps string
		l.asTerraform(func(ctx context.Context, m *lifecycle.Manager) error {
			ctx = problem.WithReporter(ctx, problem.Reporter{Step: func(step string) { steps += step + "\n" }})
			return modelErr(m.BuildTemplate(ctx, templateOf("echo fetching", "true"), nil))
		}).ok()
		answer{l: l, text: steps}.says("setup script 1 of 2", ": fetching\n", "setup script 2 of 2", "saving the template")
	})
}

func TestAKilledBuildLeavesOnlyWhatGCClears(t *testing.T) {
	atEveryCrash(t, func(l, doomed *lab) {
		config := templateOf("echo installed > /tool")
		config.Name, config.Retain = "course", true
		_, _ = doomed.tryBuild(config)
		time.Sleep(time.Hour)
		l.gc(false)
		// One that was whole when its run died is picked up.
		l.asCLI(func(ctx context.Context, m *lifecycle.Manager) error {
			templates, err := m.ListTemplates(ctx, "")
			for _, doc := range templates {
				expect(l, "the template that is picked up", l.build(config).Base.ID, doc.Base.ID)
				l.must(m.Templates.Remove(ctx, doc.ID))
			}
			return err
		}).ok()
		l.engineIsEmpty()
	})
}

func TestARetainedTemplateIsBuiltOnceForItsInputs(t *testing.T) {
	inLab(t, func(l *lab) {
		l.writeHost("src/main", "one")
		config := templateOf("sleep 5")
		config.Name, config.Retain, config.Source = "course", true, &spec.Source{Directory: l.path("src")}
		l.gc(true) // The first run of a lab changes directory, which two cannot do at once.
		var built [2]*record.Template
		var both sync.WaitGroup
		for i := range built {
			both.Go(func() { built[i], _ = l.tryBuild(config) })
		}
		both.Wait()
		expect(l, "the second run's template", built[1].ID, built[0].ID)
		_, _, parts := l.engine.Objects()
		expect(l, "the images", parts, []string{built[0].Base.ID})

		l.destroyTemplate(built[0].ID)
		elsewhere := l.checkout()
		elsewhere.writeHost("copy/main", "one")
		config.Source = &spec.Source{Directory: "copy"}
		expect(l, "the image for the same files elsewhere", elsewhere.build(config).Base.ID, built[0].Base.ID)
		elsewhere.writeHost("copy/main", "two")
		expect(l, "other files give the same template", elsewhere.build(config).ID == built[0].ID, false)
	})
}

func TestATemplateThatMayBeHiddenIsNotTakenForGone(t *testing.T) {
	inLab(t, func(l *lab) {
		template := l.build(templateOf())
		var hasImage bool
		refresh := func(ctx context.Context, m *lifecycle.Manager) (err error) {
			_, hasImage, err = m.RefreshTemplate(ctx, template.ID)
			return err
		}
		l.engine.SetStorage("other")
		l.asTerraform(refresh).fails("Template may be hidden", "rm "+template.ID)
		l.engine.SetStorage("memory")
		l.asTerraform(refresh).ok()
		expect(l, "it has its image", hasImage, true)
		l.engine.RemoveSnapshot(template.Base.ID)
		l.asTerraform(refresh).ok()
		expect(l, "it has its image after a prune", hasImage, false)
	})
}

func TestGCNeitherWaitsForABuildNorHarmsIt(t *testing.T) {
	inLab(t, func(l *lab) {
		l.gc(true) // The first run of a lab changes directory, which two cannot do at once.
		built := make(chan answer)
		go func() { _, a := l.tryBuild(templateOf("sleep 600")); built <- a }()
		time.Sleep(time.Minute)
		began := time.Now()
		expect(l, "what gc takes", l.gc(false), nil)
		expect(l, "it waited", time.Since(began) > time.Minute, false)
		(<-built).ok()
	})
}
