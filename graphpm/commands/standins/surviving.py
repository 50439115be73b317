"""The options of `clang -cc1` that are known to survive a compile in three steps.

When its input is IR, clang drops its language options, and its back end reads a few of them. And
graphpm's optimizer has only some of the settings of clang's. So an option is listed here only if it
acts in the front end, through the IR that comes of that, or in a back end that is given it again.
Those that change the pipeline are checked when the two pipelines are compared.
"""

import re
from collections.abc import Iterator, Sequence

# Each of these takes the next word as its value.
_WITH_VALUE = frozenset(
    """
    -o -x -triple -target-cpu -tune-cpu -target-feature -target-abi -target-linker-version
    -main-file-name -dumpdir -resource-dir -working-directory -source-date-epoch -mllvm
    -D -U -I -F -include -include-pch -imacros -iquote -isystem -idirafter -isysroot -iprefix
    -iwithprefix -iwithprefixbefore -iwithsysroot -iframework -ivfsoverlay -c-isystem -cxx-isystem
    -internal-isystem -internal-externc-isystem -internal-iframework
    -dependency-file -MT -MQ -header-include-file -serialize-diagnostic-file -stack-usage-file
    -ferror-limit -fbracket-depth -ftabstop -fdiagnostics-format -fdiagnostics-show-category
    -split-dwarf-file -split-dwarf-output -dwarf-debug-flags -record-command-line
    -mrelocation-model -pic-level -mfloat-abi -mfpmath -meabi -mregparm -mtp -msmall-data-limit
    -stack-protector -stack-protector-buffer-size -function-alignment -default-function-attr
    -mlink-builtin-bitcode -mlink-bitcode-file
    """.split()
)
_AS_IT_IS = re.compile(
    "|".join(
        r"""
        -cc1 -emit-obj -S -emit-llvm(-bc|-uselists)? -O(\d*|[szg]|fast) -v -w -H -M[PGV] -Q[ny]
        -[WDUI].* -pedantic(-errors)? -std=.* -stdlib=.* -undef -pthread -pg -static-define
        -nostdinc\+\+ -nostdsysteminc -nobuiltininc -sys-header-deps -module-file-deps
        -fdepfile-entry=.* --(no-)?system-header-prefix=.* --embed-dir=.* -save-temps=.*
        --warning-suppression-mappings=.* --dependent-lib=.* --linker-option=.* -object-file-name=.*
        -(no-)?(disable-free|clear-ast-before-backend|enable-noundef-analysis)
        -disable-(llvm-verifier|O0-optnone|red-zone|lifetime-markers) -discard-value-names

        -f(no-)?(color|caret)-diagnostics.* -f(no-)?diagnostics-(?!.*hotness|misexpect).*
        -fansi-escape-codes -fmessage-length=.* -fno-(show-.*|elide-type|spell-checking|temp-file)
        -f(macro|template|constexpr)-(backtrace-limit|depth|steps)=.* -fshow-overloads=.*
        -fdump-(record|vtable)-layouts.* -fparse-all-comments -fsafe-buffer-usage-suggestions
        -f(macro|debug|coverage)-prefix-map=.* -f(debug|coverage)-compilation-dir=.*
        -f(no-)?file-reproducible -fno-(pch-timestamp|validate-pch) -fpch-.*

        -fgnuc-version=.* -fgnu89-inline -fclang-abi-compat=.* -ffreestanding -fno-builtin(-.*)?
        -f(no-)?(gnu-keywords|char8_t|digraphs|trigraphs|declspec|dollars-in-identifiers)
        -f(no-)?(deprecated-macro|skip-odr-check-in-gmf|define-target-os-macros|const-strings)
        -f(no-)?(signed-wchar|signed-char|common|rtti|rtti-data|threadsafe-statics|use-cxa-atexit)
        -f(no-)?(sized-deallocation|aligned-allocation|elide-constructors|access-control)
        -f(no-)?(operator-names|gnu-inline-asm|assume-sane-operator-new|assume-unique-vtables)
        -f(no-)?(finite-loops|strict-return|strict-float-cast-overflow|delete-null-pointer-checks)
        -f(no-)?(implicit-modules|implicit-module-maps|cxx-modules|modules|coroutines|blocks)
        -fmodule-(file|map-file|name)=.* -fmodules-(cache-path=.*|validate-.*|reduced-bmi)
        -fprebuilt-module-path=.* -fms-extensions -fdelayed-template-parsing -fcheck-new
        -fexceptions -fcxx-exceptions -fshort-enums -fwchar-type=.* -fpack-struct=.*
        -fmax-type-align=.* -fnew-alignment=.* -fwritable-strings -flax-vector-conversions=.*
        -fwrapv(-pointer)? -ftrapv -ftrap-function=.*
        -fstrict-(enums|flex-arrays=.*|vtable-pointers)
        -relaxed-aliasing -(no-)?(pointer|struct-path)-tbaa -ftrivial-auto-var-init.*
        -f(type-)?visibility(=.*|-inlines-hidden.*|-global-new-delete=.*) -fconvergent-functions
        -fapply-global-visibility-to-externs -f(half-no-)?semantic-interposition -pic-is-pie
        -fmerge-all-constants -fkeep-(static-consts|persistent-storage-variables) -femit-all-decls
        -fforce-emit-vtables -fexperimental-library -f(pcc|reg)-struct-return -fc\+\+-.*
        -fnative-half-(type|arguments-and-returns) -funique-internal-linkage-names
        -fextend-variable-liveness.* -finstrument-function.* -fopenmp(-simd|-version=.*)?
        -cl-(std=.*|ext=.*|kernel-arg-info) -finclude-default-header -fdeclare-opencl-builtins
        -f(no-)?offload-uniform-block -mcode-object-version=.*
        -fmodule-output=.* -frandomize-layout-seed.* -fexperimental-late-parse-attributes
        -fms-(compatibility.*|volatile) -fcomment-block-commands=.* -ffixed-point -fno-autolink
        -fforce-enable-int128 -fuse-line-directives -fno-constant-cfstrings -fpascal-strings
        -fexperimental-new-constant-interpreter -fcoro-aligned-allocation -fraw-string-literals
        -fassume-nothrow-exception-dtor -foperator-arrow-depth=.* -fallow-editor-placeholders

        -fmath-errno -f(no-)?rounding-math -ffp-contract=(on|off|fast-honor-pragmas) -ffast-math
        -ffinite-math-only -menable-no-(infs|nans) -fno-signed-zeros -mreassociate -fapprox-func
        -freciprocal-math -funsafe-math-optimizations -fdenormal-fp-math.* -complex-range=.*
        -ffp-(exception-behavior|eval-method)=.* -fb?float16-excess-precision=.* -fprotect-parens
        -f(no-)?cx-(limited-range|fortran-rules) -fcomplex-arithmetic=.* -mrecip(=.*)?

        -f(no-)?(unroll-loops|loop-interchange|inline|inline-functions|inline-hint-functions)
        -vectorize-(loops|slp) -fmerge-functions -fveclib=none -finline-max-stacksize=.*
        -flto(=full|=thin|-unit)? -f(no-)?split-lto-unit -fwhole-program-vtables -fpass-plugin=.*
        -fvirtual-function-elimination -fno-(jump-tables|optimize-sibling-calls|plt)
        -f(no-)?sanitize.* -fprofile-update=.*

        -f(function|data)-sections -fno-unique-section-names -fseparate-named-sections -faddrsig
        -fno-(zero-initialized-in-bss|use-init-array|verbose-asm|preserve-as-comments|ident)
        -f(no-)?(direct-access-external-data|integrated-as) -no-integrated-as -fbinutils-version=.*
        -funwind-tables=.* -fdwarf2-cfi-asm -fforce-dwarf-frame -femulated-tls -ftls-model=.*
        -fstack-(clash-protection|size-section) -fsplit-stack -fcf-protection.* -falign-loops=.*
        -fpatchable-function-entry.* -fzero-call-used-regs=.* -fptrauth-.* -fxray-.*
        -fbasic-block-(address-map|sections=.*) -funique-basic-block-section-names
        -fwarn-stack-size=.* -enable-tlsdesc -exception-model=.* -mspeculative-load-hardening
        -fsplit-machine-functions -no-implicit-float --crel --gsframe --output-asm-variant=.*

        -mframe-pointer=.* -mcmodel=.* -mlarge-data-threshold=.* -m(no-)?constructor-aliases
        -msoft-float -mstackrealign -mstack-(alignment|probe-size|protector-guard[\w-]*)=.*
        -mrelax-(all|relocations=.*) -mnoexecstack -massembler-.* -mincremental-linker-compatible
        -mfentry -m(nop|record)-mcount -mskip-rax-setup -mfunction-return=.* -mtls-size=.*
        -mindirect-branch-cs-prefix -mprefer-vector-width=.* -mno-tls-direct-seg-refs
        -msign-return-address.* -mbranch-(target-enforce|protection-pauth-lr) -m(no-)?outline.*
        -mguarded-control-stack -m(no-)?global-merge -mno-fmv -mvscale-.* -mlong-double-\d+
        -mabi=ieeelongdouble -malign-double -mms-bitfields -fms-layout-compatibility=.*
        -fno-rtlib-add-rpath

        -debug-info-(kind=.*|macro) -dwarf-(version=.*|explicit-import|ext-refs) -debugger-tuning=.*
        -g(no-)?[\w=-]+ -f(no-)?(eliminate-unused-debug-types|use-ctor-homing|dwarf-directory-asm)
        -fsplit-dwarf-inlining -fdebug-ranges-base-address --?compress-debug-sections=.*
        -debug-forward-template-params -fexperimental-assignment-tracking=.*
        """.split()
    )
)
_WITH_THIS_VALUE = {("-mthread-model", "posix")}
_LANGUAGES = ("c", "c++", "cpp-output", "c++-cpp-output", "cl", "clcpp", "pcm", "ir")

FUSES_ALL = "-ffp-contract=fast"
FINITE_MATH = ("-ffinite-math-only", "-menable-no-infs", "-menable-no-nans")
"""On Arm, the back end writes a build attribute from these. The code is the same without them."""
ONE_THREAD = "-mthread-model single"


def options(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Each with its value, if it is known to have one."""
    stream = iter(words)
    for word in stream:
        has_value = word in _WITH_VALUE or word == "-mthread-model"
        yield (word, next(stream, "")) if has_value else (word,)


def doubtful(words: Sequence[str]) -> list[str]:
    """The options that are not known to survive. The `words` end before the input's name."""
    for_arm = any(re.match("-triple (arm|thumb)(?!64)", " ".join(one)) for one in options(words))

    def survives(option: str, *value: str) -> bool:
        if option == "-x":
            return value[0] in _LANGUAGES
        if value:
            return option in _WITH_VALUE or (option, *value) in _WITH_THIS_VALUE
        return bool(_AS_IT_IS.fullmatch(option)) and not (for_arm and option in FINITE_MATH)

    return [" ".join(option) for option in options(words) if not survives(*option)]
