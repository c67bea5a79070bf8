package problem

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// titleArgument is where the title is among the arguments of each function that makes an error with one.
// "package: name" counts only in that package.
var titleArgument = map[string]int{
	"problem.New": 0, "AddError": 0, "AddAttributeError": 1, "NewErrorDiagnostic": 0,
	"report": 1, "gone": 2, "networkGone": 1, "cluster: fail": 0,
}

func TestEveryErrorTitleIsInTheGuide(t *testing.T) {
	guide, err := os.ReadFile("../../docs/guides/errors.md")
	if err != nil {
		t.Fatal(err)
	}
	files, found := token.NewFileSet(), 0
	err = filepath.WalkDir("..", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, literal := range errorTitles(file) {
			found++
			if title, _ := strconv.Unquote(literal.Value); !strings.Contains(string(guide), "`"+title+"`") {
				t.Errorf("%s: add `%s` to templates/guides/errors.md, and run make docs", files.Position(literal.Pos()), title)
			}
		}
		return nil
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d titles, with the error %v", found, err)
	}
}

// errorTitles finds the strings that are passed as a title, or assigned to something named so. It skips what goes straight to Warn.
func errorTitles(file *ast.File) (titles []*ast.BasicLit) {
	add := func(value ast.Expr) {
		if literal, ok := value.(*ast.BasicLit); ok && literal.Kind == token.STRING && literal.Value != `""` {
			titles = append(titles, literal)
		}
	}
	addIfTitle := func(target, value ast.Expr) {
		if strings.EqualFold(nameOf(target), "title") {
			add(value)
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.CallExpr:
			name := nameOf(node.Fun)
			for _, key := range []string{name, file.Name.Name + ": " + name} {
				if i, ok := titleArgument[key]; ok && i < len(node.Args) {
					add(node.Args[i])
				}
			}
			return name != "problem.Warn" && name != "warn"
		case *ast.AssignStmt:
			for i, value := range node.Rhs {
				addIfTitle(node.Lhs[i], value)
			}
		case *ast.KeyValueExpr:
			addIfTitle(node.Key, node.Value)
		}
		return true
	})
	return titles
}

// nameOf gives the last part of a name, and keeps the qualifier only of this package.
func nameOf(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		if nameOf(expr.X) == "problem" {
			return "problem." + expr.Sel.Name
		}
		return expr.Sel.Name
	}
	return ""
}
