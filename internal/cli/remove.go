package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/text"
)

const useTerraform = " If a Terraform state holds it, use terraform destroy instead."

func (a *app) rm() *cobra.Command {
	command := &cobra.Command{
		Use: "rm NAME", Short: "Remove a sandbox that no state holds, if the guard allows",
		Long: "Remove a sandbox that no Terraform state holds. It passes the same guard as a destroy,\nand SANDBOX_DISCARD=<id> waives the same causes.\n\n" +
			"Given a template's ID, it removes that template, retained or not.",
		Example: "rm lab\nrm --label class=go --yes",
	}
	question := func(all []*sandbox.Sandbox) string {
		return "Remove " + namesOf(all) + ", each with its files?" + useTerraform
	}
	return a.onMany(command, many{rest: noMore, question: question, one: a.removeNamed}, func(ctx context.Context, a *app, id string, _ []string) error {
		return a.printRemoved("sandbox", id, a.manager.Destroy(ctx, id))
	})
}

func (a *app) removeNamed(ctx context.Context, id string, yes bool) (err error) {
	kind, question, remove := "template", a.templateQuestion, a.manager.Templates.Remove
	if spec.ValidateTemplateID(id) != nil {
		kind, question, remove = "sandbox", a.sandboxQuestion, a.manager.Destroy
		id, err = a.manager.Find(ctx, id)
	}
	if err == nil && !yes {
		var asked string
		if asked, err = question(ctx, id); err == nil {
			err = a.confirm(ctx, asked+useTerraform)
		}
	}
	if err != nil {
		return err
	}
	return a.printRemoved(kind, id, remove(ctx, id))
}

func (a *app) printRemoved(kind, id string, err error) error {
	if err != nil {
		return err
	} else if a.json {
		return printJSON(a.stdout, []backend.Collected{{Kind: kind, Name: id}})
	}
	_, err = fmt.Fprintf(a.stdout, "Removed %s.\n", id)
	return err
}

func (a *app) sandboxQuestion(ctx context.Context, id string) (string, error) {
	s, err := a.manager.Observe(ctx, id)
	if err != nil {
		return "", err
	}
	return "Remove sandbox " + s.Label() + " and its files?", a.manager.CheckRemoval(ctx, id)
}

func (a *app) templateQuestion(ctx context.Context, id string) (string, error) {
	doc, err := a.manager.Templates.Observe(ctx, id)
	if err != nil {
		return "", err
	}
	return "Remove template " + doc.Label() + "?", nil
}

func (a *app) confirm(ctx context.Context, question string) error {
	fmt.Fprintf(a.stderr, "%s [y/N] ", text.Line(question))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was removed. Answer y, or pass --yes")
		}
		return nil
	}
}
