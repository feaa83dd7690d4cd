package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
)

const module = "github.com/sow/sow"

// source has what reflection cannot give: comments, and the constants of string types.
type source struct {
	root string
	read map[string]bool
	// comments is keyed by PACKAGE.TYPE and PACKAGE.TYPE.FIELD, and constants by the first.
	comments  map[string]string
	constants map[string][]string
	err       error
}

// key reads the package of t if need be, and returns t's key in the maps.
func (s *source) key(t reflect.Type) string {
	pkg := t.PkgPath()
	if dir, ours := strings.CutPrefix(pkg, module); ours && !s.read[pkg] {
		s.read[pkg] = true
		paths, _ := filepath.Glob(filepath.Join(s.root, dir, "*.go"))
		for _, path := range paths {
			if !strings.HasSuffix(path, "_test.go") {
				s.readFile(pkg, path)
			}
		}
	}
	return pkg + "." + t.Name()
}

func (s *source) readFile(pkg, path string) {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
	if err != nil {
		s.err = err
		return
	}
	for _, declaration := range file.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				s.readType(pkg+"."+spec.Name.Name, spec, group)
			case *ast.ValueSpec:
				s.readConstant(pkg, spec)
			}
		}
	}
}

func (s *source) readType(key string, spec *ast.TypeSpec, group *ast.GenDecl) {
	s.comments[key] = firstText(spec.Doc, group.Doc)
	if object, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range object.Fields.List {
			for _, name := range field.Names {
				s.comments[key+"."+name.Name] = firstText(field.Doc, field.Comment)
			}
		}
	}
}

func (s *source) readConstant(pkg string, spec *ast.ValueSpec) {
	typeName, typed := spec.Type.(*ast.Ident)
	for _, value := range spec.Values {
		if literal, ok := value.(*ast.BasicLit); ok && typed && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value)
			key := pkg + "." + typeName.Name
			s.constants[key] = append(s.constants[key], text)
		}
	}
}

func firstText(comments ...*ast.CommentGroup) string {
	for _, comment := range comments {
		if comment != nil {
			return strings.Join(strings.Fields(comment.Text()), " ")
		}
	}
	return ""
}
