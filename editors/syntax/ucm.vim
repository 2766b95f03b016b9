" Colours the models of ucmtrace. `ucmtrace lsp --syntax vim` prints this with the words of the grammar.
if exists("b:current_syntax")
  finish
endif

syntax match ucmKeyword /\<\(KEYWORDS\)\>/
syntax keyword ucmType bool int real symbolic
syntax keyword ucmBoolean true false none
syntax match ucmNumber /\<\d\+\(\.\d\+\)\?\(ms\|s\|min\|h\)\?\>/
syntax match ucmNumber /\<0[xb]\x*\>/
syntax match ucmOperator /->\|:=/
syntax match ucmAnnotation /@\w\+/
syntax region ucmName start=/`/ end=/`/
syntax region ucmString start=/"/ skip=/\\./ end=/"/ oneline
syntax match ucmComment "//.*"
syntax region ucmComment start="/\*" end="\*/"

highlight default link ucmKeyword Keyword
highlight default link ucmType Type
highlight default link ucmBoolean Boolean
highlight default link ucmNumber Number
highlight default link ucmOperator Operator
highlight default link ucmAnnotation PreProc
highlight default link ucmName Identifier
highlight default link ucmString String
highlight default link ucmComment Comment

let b:current_syntax = "ucm"
