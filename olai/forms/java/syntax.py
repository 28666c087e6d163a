"""The grammar of a Java 17 method with a body. Text blocks, local enums and records are left out."""

from functools import lru_cache
from itertools import combinations

from olai.forms.java.grammar import Grammar, Stacks
from olai.text.java import KEYWORDS, LEXEME, OPERATORS

# Operators have no precedence here, since it changes the tree and not whether there is one. An expression
# statement must assign or call, which the After rules track as they go along its chain of members.
_RULES = """
Method: Modifiers TypeParameters? Result name Signature
Signature: ( Parameters? ) Throws? Block
Result: void | Type
Throws: throws name Dotted* MoreThrown*
MoreThrown: , name Dotted*
MoreClass: , Class
Parameters: Local Type Parameter
Parameter: ... name | name Pair* MoreParameters?
MoreParameters: , Parameters
Local: Annotation* Final?
Final: final Annotation*
Annotation: @ name Dotted* Elements?
Elements: ( ) | ( Element MoreElement* )
MoreElement: , Element
Element: Expression | Annotation | Initializer | name = Initializer
Dotted: . name
Type: Primitive Pair* | Class Pair*
Primitive: boolean | byte | char | short | int | long | float | double
Pair: [ ]
Class: name TypeArguments? Inner*
Inner: . name TypeArguments?
Reference: Class Pair* | Primitive Pair Pair*
TypeArguments: < TypeArgument MoreTypeArgument* >
MoreTypeArgument: , TypeArgument
TypeArgument: Reference | ? | ? extends Reference | ? super Reference
TypeParameters: < name Bound? MoreTypeParameter* >
MoreTypeParameter: , name Bound?
Bound: extends Class AndClass*
AndClass: & Class
Body: { Member* }
Member: ; | Block | Modifiers TypeParameters? Result name Signature | Modifiers Type Declarators ; | Modifiers Nested
Nested: class name TypeParameters? Extends? Implements? Body
Extends: extends Class
Implements: implements Class MoreClass*
Block: { Line* }
Line: Statement | Local Type Declarators ; | Local Nested
Declarators: name Pair* Value? MoreDeclarators?
MoreDeclarators: , Declarators
Value: = Initial
Initial: Expression | Initializer
Initializer: { Initials? }
Initials: Initial MoreInitials?
MoreInitials: , Initials?
Statement: Block | ; | Action ; | name : Statement | if Condition Statement Else? | while Condition Statement
  | do Statement while Condition ; | for ( Loop ) Statement | Switch | return Expression? ; | throw Expression ;
  | break Name? ; | continue Name? ; | yield Expression ; | assert Expression Detail? ; | synchronized Condition Block
  | try Block Catch Catch* Finally? | try Block Finally | try ( Resources ) Block Catch* Finally?
Name: name
Condition: ( Expression )
Else: else Statement
Detail: : Expression
Loop: Local Type name : Expression | LoopStart? ; Expression? ; Actions?
LoopStart: Local Type Declarators | Actions
Actions: Action MoreAction*
MoreAction: , Action
Switch: switch Condition { Cases }
Cases: Group* | Arm Arm*
Group: Label : Line*
Arm: Label -> Outcome
Outcome: Block | Expression ; | throw Expression ;
Label: default | case Unary Infix* MoreLabel*
MoreLabel: , Unary Infix*
Catch: catch ( Local Class OrClass* name ) Block
OrClass: '|' Class
Finally: finally Block
Resources: Resource MoreResources?
MoreResources: ; Resources?
Resource: Local Class name = Expression | name
Action: ++ Primary | -- Primary | name AfterName | this Step | super . name AfterName | new Instance Step?
  | Condition Step | string Step | name Dotted* Qualified
Qualified: . class Step | . this Step | . super . name AfterName | . yield ( )
AfterName: Arguments Step? | AfterVariable
AfterVariable: Assign Expression | ++ | -- | Step
Step: . name AfterName | [ Expression ] AfterVariable | . Witness name Arguments Step?
Expression: Lambda | Unary AfterUnary
AfterUnary: Assign Expression | Infix* Choice?
Choice: ? Expression : Expression
Assign: = | += | -= | *= | /= | %= | &= | |= | ^= | <<= | >>= | >>>=
Infix: Operator Unary | instanceof Reference Name?
Operator: + | - | * | / | % | & | '|' | ^ | && | || | == | != | < | > | <= | >= | << | >> | >>>
Lambda: LambdaHead -> LambdaBody
LambdaHead: name | ( name MoreName* ) | ( Parameters? )
MoreName: , name
LambdaBody: Block | Expression
Unary: + Unary | - Unary | ++ Primary | -- Primary | Unsigned
Unsigned: ! Unary | ~ Unary | ( Primitive ) Unary | ( Reference AndClass* ) Cast | Primary Postfix? | Switch
Cast: Unsigned | Lambda
Postfix: ++ | --
Primary: literal | Atom Suffix* MethodName? | new Component Dimensions | Reference :: new | Generic :: name
Generic: name TypeArguments Pair* | name Pair Pair* | Primitive Pair Pair*
MethodName: :: name
Atom: string | this | name Arguments? | Condition | new Instance | super . name Arguments? | super :: name
  | void . class | Primitive Pair* . class | name Dotted* Pair* . class | name Dotted* . this
  | name Dotted* . super . name Arguments?
Suffix: . name Arguments? | . Witness name Arguments | [ Expression ] | . new name Arguments
Witness: < Reference MoreReference* >
MoreReference: , Reference
Arguments: ( ) | ( Expression MoreExpression* )
MoreExpression: , Expression
Instance: name Dotted* Diamond? Arguments Body?
Diamond: < > | Witness
Component: Primitive | Class
Dimensions: Pair Pair* Initializer | Size Size* Pair*
Size: [ Expression ]
"""
_MODIFIERS = ("Access", "static", "final", "synchronized", "strictfp", "default")

_MAX_LEXEME = 500  # characters


def _modifier_rules() -> str:
    """A rule for each set of modifiers still unused, since any order is legal but none may come twice."""
    rules = ["Access: public | protected | private", f"Modifiers: {''.join(('Some', *_MODIFIERS))}?"]
    for unused in (chosen for size in range(len(_MODIFIERS) + 1) for chosen in combinations(_MODIFIERS, size)):
        name = "".join(("Some", *unused))
        ways = [f"Annotation {name}?", *(f"{word} {name.replace(word, '')}?" for word in unused)]
        rules.append(f"{name}: {' | '.join(ways)}")
    return "\n".join(rules)


GRAMMAR = Grammar(_RULES + _modifier_rules())


def after_lexeme(stacks: Stacks, lexeme: str) -> Stacks:
    """Empty if the lexeme is malformed, or cannot come next."""
    found = GRAMMAR.after(stacks, _terminal(lexeme) if len(lexeme) <= _MAX_LEXEME else "")
    if lexeme in (">>", ">>>"):  # may close type arguments
        return found | after_lexeme(GRAMMAR.after(stacks, ">"), lexeme[1:])
    return found


@lru_cache(maxsize=1 << 14)
def completions(start: str) -> tuple[str, ...]:
    """A lexeme of each kind that begins so."""
    if len(start) > _MAX_LEXEME or not LEXEME.fullmatch(start, partial=True):
        return ()
    fixed = tuple(lexeme for lexeme in (*OPERATORS, *KEYWORDS, "true", "false", "null") if lexeme.startswith(start))
    if start[0] == '"':
        return ('""',)
    if start[0] in "'0123456789." and start[:2] != "..":
        return (*fixed, "0")
    return fixed if start[0] in "".join(OPERATORS) else ("x", *fixed)


@lru_cache(maxsize=1 << 14)
def _terminal(lexeme: str) -> str:
    if not (found := LEXEME.fullmatch(lexeme)):
        return ""
    if lexeme in ("true", "false", "null") or (found.lastgroup == "integer" and _in_range(lexeme)):
        return "literal"
    return lexeme if lexeme in KEYWORDS else found.lastgroup or lexeme


def _in_range(integer: str) -> bool:
    digits = integer.rstrip("lL").replace("_", "").lower()
    bits = 64 if integer[-1] in "lL" else 32
    base = {"0x": 16, "0b": 2}.get(digits[:2], 8 if digits[0] == "0" else 10)
    return int(digits, base) < 1 << (bits - (base == 10))
