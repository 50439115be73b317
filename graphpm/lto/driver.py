"""Is lld's LTO back end: takes the modules that it has resolved, and gives it objects.

`graphpm-ld`, `graphpm link` and `graphpm.link` all go through `Link`. They differ in who starts
whom, and in where graphpm's own options come from.
"""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from graphpm.api.options import Options
from graphpm.engine.inputs import ModuleInput
from graphpm.engine.run import Run
from graphpm.errors import Error
from graphpm.llvm.options import refuse_for_link
from graphpm.llvm.source import blame
from graphpm.lto import one_core, receipts, temps, thin, time_trace
from graphpm.lto.chosen import Chosen
from graphpm.lto.dropped import report_dropped
from graphpm.lto.lld import Arguments, Ended, Lld
from graphpm.lto.mapped import size_of
from graphpm.lto.settings import Settings
from graphpm.observe.log import Log
from graphpm.observe.unused import report_never_fired
from graphpm.pipeline.editing import Edit
from graphpm.pipeline.expansion import never_fired
from graphpm.pipeline.identity import digest
from graphpm.pipeline.recipe import Recipe
from graphpm.plan import legality
from graphpm.plan.goal import Merge
from graphpm.python_passes.plugins import native_plugin
from graphpm.serialization.files import check_writable, write_files
from graphpm.serialization.trace import Span, length
from graphpm.strategies.request import LinkInputs
from graphpm.tasks.job import Job
from graphpm.tasks.load import merge
from graphpm.tasks.load.merge import NAME, MergeSettings, Resolutions, Resolved, Unmergeable
from graphpm.tasks.load.sharing import Apart
from graphpm.tasks.whole import Output

MERGES = ("auto", "whole", "regions")

_logger = logging.getLogger("graphpm")
# rustc merges functions last, which would need the module whole again. Here it follows the inliner,
# and lld folds those that become alike later.
_MERGE_FUNCTIONS = Edit("after", "globaldce", 1, "mergefunc")


@dataclass
class ProgramCode:
    """The program's code, in one piece unless `tasks/load/sharing.py` says otherwise."""

    job: Job
    run: Run
    outputs: list[Output] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # LLVM's own, which are lld's to print.
    left_to_lld: str = ""  # Why there is no code, and lld's own LTO is to make it.
    lld_could: bool = False  # It has merged ThinLTO modules, and lld could compile them instead.

    @property
    def is_provisional(self) -> bool:
        """Whether the code could be made in a safer way, should lld fail to link this."""
        # Regions may keep a dead use of an undefined variable, which is worth a pass's second run.
        by_regions = (s.details.get("merge") == "regions" for log in self.logs for s in log.spans)
        repeatable = (self.job.repeatable or any(by_regions)) and not self.run.observers.numbering
        return repeatable and (self.lld_could or any(output.was_split for output in self.outputs))


class SplitFailsLink(Ended):
    """lld has refused provisional code, with this message."""


class Link:
    def __init__(
        self,
        lld: Lld,
        arguments: Arguments,
        recipe: Recipe,
        merge_choice: str,
        *,
        for_rustc: bool = False,
        failed_with: str = "",
    ) -> None:
        """Waits for lld to resolve the symbols. `failed_with` is as in `Request`."""
        self._for_rustc = for_rustc
        refuse_for_link(recipe.llvm_options)
        self._lld, self._own, self._resolving = lld, recipe, Log(NAME)
        with self._resolving.span("resolve", "link") as span:
            request = lld.resolve([name for one in recipe.python_passes for name in one.symbols])
            span.details["without_ir"] = request.without_ir
        _add_cpu(span, lld.cpu_seconds)
        self.request, self.settings = request, Settings(arguments, request)
        self._modules = thin.in_order(request.modules)
        self._choice, self._failed_with = merge_choice, failed_with or request.failed_with

    def build(
        self, own: Options, earlier: Recipe | None = None, emit: str = "exe", run: Run | None = None
    ) -> ProgramCode:
        """`earlier` is the pipeline that the modules have been through, and `run` did that."""
        settings = self.settings
        left_to_lld = settings.left_to_lld or self._unknown_cpu()
        options = own if left_to_lld else settings.options(own)
        recipe = self._own if left_to_lld else settings.recipe(self._own)
        if self._for_rustc and recipe.is_standard and settings.config["level"] >= 2:
            recipe = replace(recipe, edits=(_MERGE_FUNCTIONS,))
        recipe = recipe if left_to_lld else thin.without_funnels(recipe, self._modules)
        job = options.job(recipe, self._form(emit), settings.target)
        keep_ir = not settings.temps.isdisjoint(temps.OF_CODE)
        job = replace(job, keep_ir=keep_ir, missing=settings.missing if emit == "exe" else ())
        self._check(job, emit)
        self._check_passes_run(job, earlier or Recipe(""))
        with time_trace.on_failure(settings), self._lld.watched(), options.start(run) as run:
            run.scheduler.count_in(self._lld.pid)
            run.enter("resolve", self._resolving)
            built = ProgramCode(job, run, left_to_lld=left_to_lld)
            try:
                if self._modules and not left_to_lld:
                    self._weigh_thin_lto(built, emit)
                if self._modules and not built.left_to_lld:
                    self._compile(built, may_part=emit == "exe" and job.emit != "bc")
            except Unmergeable as problem:
                built.left_to_lld = f"ThinLTO modules that cannot be merged ({problem})"
        if built.left_to_lld and self._modules and (lost := self._left_out_by_lld(job, emit)):
            raise Error(
                f"only lld's own LTO can make this link, because of {built.left_to_lld}, "
                f"and it would leave out {lost[0]}"
            )
        self._write_beside(built)
        return built

    def answer(self, built: ProgramCode, *, last: bool) -> None:
        """Gives lld the code. With `last`, the engine ends while lld links."""
        objects, note = [output.data for output in built.outputs], ""
        if objects and built.job.emit == "obj" and self.settings.linked_as == "relocatable":
            ran = self._asked_for(lambda: built.outputs[0].triple)
            objects[0] = receipts.passed_on(self.request, ran, objects[0])
        if built.left_to_lld and self._modules:
            note = f"this link is left to lld's own LTO, because of {built.left_to_lld}"
        elif self._modules and built.job.emit == "bc":
            write_files({Path(self.settings.output): objects[0]})
            objects = []
        elif self._modules:
            note = one_core.note(built.run.trace)
        ours = self._modules and not built.left_to_lld
        self._lld.answer(
            objects if ours else None,
            built.warnings,
            note,
            last=last,
            provisional=built.is_provisional,
            is_second=bool(self._failed_with),
        )

    def finish(self, built: ProgramCode) -> bytes | None:
        """Has lld link the code, and waits. Returns the output, unless lld has written it."""
        built.run.expect("linking")
        log, before = Log(NAME), self._lld.cpu_seconds
        data, failure = None, None
        with log.span("link", "link") as span:
            self.answer(built, last=False)
            try:
                data = self._lld.finish()
            except Ended as problem:
                if built.is_provisional:
                    raise SplitFailsLink(str(problem)) from None
                failure = problem
        _add_cpu(span, self._lld.cpu_seconds - before)
        built.run.enter("link", log)
        if self.settings.time_trace:
            time_trace.add_passes(self.settings, built.run.trace)
        if failure:
            failure.trace = built.run.trace
            raise failure
        return data

    def _form(self, emit: str) -> str:
        asked = self.settings.arguments.named("lto-emit-llvm", "lto-emit-asm")
        if emit != "exe" and asked:
            raise Error(f"give {asked[0].spelling} or ask graphpm to emit {emit}, but not both")
        if emit != "exe":
            return emit
        if self.settings.arguments.named("lto-emit-llvm"):
            return "bc"
        return "asm" if self.settings.config["assembly"] else "obj"

    def _unknown_cpu(self) -> str:
        if not self._modules or self.settings.knows_cpu(self._modules[0].triple):
            return ""
        return f"the unknown processor '{self.settings.target.cpu}'"

    def _check(self, job: Job, emit: str) -> None:
        if emit == "exe" and self.settings.output != "-":
            check_writable(self.settings.output)
        if emit != "exe" and not self._modules:
            raise Error(f"no input has any IR that the link needs, so there is no {emit} to emit")
        letters = (set(letters) for module in self._modules for _, letters in module.symbols)
        if emit != "exe" and not any({"p", "x"} <= one for one in letters):
            _logger.warning(
                "a program would use none of these symbols, so all are dropped; "
                "to keep them, add the link argument -r or -shared"
            )

    def _check_passes_run(self, job: Job, earlier: Recipe) -> None:
        """Each pass that was asked for must run in this link, or have run on some input."""
        if self._modules:
            recipes = [earlier, self._own]
            targets = [job.optimizer_target(self._modules[0].triple)]
            ran = receipts.found(self.request, {one.text for one in never_fired(recipes, targets)})
            report_never_fired(recipes, targets, in_build=True, ran_earlier=ran)
        else:
            asked = self._asked_for(lambda: receipts.native_triple(self.request))
            receipts.require(self.request, asked, "no input has any IR (compile with -flto), and ")

    def _asked_for(self, triple: Callable[[], str]) -> list[str]:
        """The user's passes, as a receipt names them."""
        recipe = self._own
        from_lld = recipe.text == self.settings.arguments.last("lto-newpm-passes")
        return [
            *([] if from_lld or recipe.is_standard else [receipts.of_pipeline(recipe)]),
            *(one.text for one in recipe.attached if not one.triple or one.applies_to(triple())),
            *map(receipts.of_plugin, recipe.native_plugins),
        ]

    def _weigh_thin_lto(self, built: ProgramCode, emit: str) -> None:
        """Leaves the link to lld if the link itself needs an object for each ThinLTO module."""
        settings, modules = self.settings, self._modules
        if not (settings.linked_as and any(module.thin for module in modules)):
            return
        if emit != "exe" or built.job.emit != "obj":
            return
        if pattern := thin.singled_out(modules, self.request.scripts, settings.output):
            built.left_to_lld = f"a linker script with the pattern {pattern}"
        elif len(modules) > 1 and not self._left_out_by_lld(built.job, emit):
            # With split DWARF an object has one compile unit, where a debugger would mix them up.
            if settings.target.dwo and not self._for_rustc and (name := thin.namesake(modules)):
                built.left_to_lld = f"split DWARF, and ThinLTO modules that each have a '{name}'"
                return
            # For one, --gc-sections could drop one module's part of a section, and its references.
            built.lld_could = not self._failed_with
            if self._failed_with:
                error = _headline(self._failed_with)
                built.left_to_lld = (
                    f"an error that merging ThinLTO modules may have caused ({error})"
                )

    def _left_out_by_lld(self, job: Job, emit: str) -> list[str]:
        """lld's own LTO runs its own pipeline and C++ plugins, and nothing else."""
        recipe, arguments = self._own, self.settings.arguments
        target = job.optimizer_target(self._modules[0].triple)
        idle = never_fired([recipe], [target])
        plugins = arguments.values("load-pass-plugin")
        loaded = [native_plugin(path) for path in plugins if not path.endswith(".py")]
        own_text = not recipe.is_standard and recipe.text != arguments.last("lto-newpm-passes")
        in_python = any(map(recipe.catalog.find, replace(recipe, extensions=()).written()))
        return [
            *([f"the pipeline '{recipe.text}'"] if own_text or in_python else []),
            *(f"the pass '{one.text}'" for one in recipe.attached if one not in idle),
            *(f"the plugin {one.name}" for one in recipe.native_plugins if one not in loaded),
            *(f"the plugin {path}" for path in plugins if path.endswith(".py")),
            *(f"the option {word}" for word in self.settings.config["plugin_options"]),
            *([f"the output as {emit}"] if emit != "exe" else []),
            *(["--merge regions"] if self._choice == "regions" else []),
        ]

    def _compile(self, built: ProgramCode, *, may_part: bool) -> None:
        run, job, modules = built.run, built.job, self._modules
        run.expect("optimizing the whole program")
        symbols = [module.symbols for module in modules]
        groups: Sequence[Sequence[int]] = [range(len(modules))]
        try:
            finished = [self._merged(run, job, groups[0], symbols, self.settings.linked_as)]
        except Apart as apart:
            groups, reason = apart.args
            if not may_part or any(module.has_type_tests for module in modules):
                raise Unmergeable(reason) from None
            symbols = thin.resolutions_apart(modules, groups)
            # lld lists what bitcode defines too, and another group may now be the one that does.
            defined = {name for one in symbols for name, letters in one if "p" in letters}
            job = replace(job, missing=tuple(name for name in job.missing if name not in defined))
            finished = run.each(
                lambda n: self._merged(run, _for_group(job, n), groups[n], symbols, apart=reason),
                range(len(groups)),
            )
        for output, log in finished:
            of_llvm = [text for text in log.warnings if text.startswith(f"{NAME}: ")]
            if may_part:
                built.warnings += (t.removeprefix(f"{NAME}: ") for t in dict.fromkeys(of_llvm))
                log.warnings = [text for text in log.warnings if text not in of_llvm]
            run.publish(log)
            built.outputs.append(output)
            built.logs.append(log)
        if job.recipe.python_passes and may_part and job.emit == "obj" and len(finished) == 1:
            report_dropped(symbols, built.outputs[0].data)
        if self.settings.temps:
            temps.save_inputs(self.settings, self.request.modules)
        if wanted := sorted(self.settings.temps.intersection(temps.OF_MERGE)):
            first = [modules[n] for n in groups[0]]  # The files' names have no place for another.
            how = self._merge_settings(first)._replace(
                temps_prefix=f"{self.settings.output}.", temps=wanted
            )
            envelopes = [
                merge.mergeable(one.envelope).envelope if one.thin else one.envelope
                for one in first
            ]
            resolved = Resolved([symbols[n] for n in groups[0]], how)
            merge.merged(job.recipe, envelopes, resolved, Log(NAME)).close()

    def _merged(
        self,
        run: Run,
        job: Job,
        group: Sequence[int],
        resolutions: Sequence[Resolutions],
        linked_as: str = "",
        *,
        apart: str = "",
    ) -> tuple[Output, Log]:
        """With `linked_as`, this may raise `Apart`. `apart` is why it has, for the trace."""
        modules, symbols = [self._modules[n] for n in group], [resolutions[n] for n in group]
        resolved = Resolved(symbols, self._merge_settings(modules), linked_as)
        digests = tuple(digest(one.read().data) for one in modules if job.cache_keys)
        failed = self._failed_with and _headline(self._failed_with)
        asked = Merge(
            self._choice,
            size=sum(size_of(one.held) for one in modules),
            rejected=failed and f"it is done over unsplit, as lld has said: {failed}",
        )

        def compute() -> tuple[Output, Log]:
            stages = partial(job.stages, modules[0].triple)
            how, glimpse = asked, None
            if asked.choice == "auto":
                how = asked._replace(code=legality.code_to_weigh(m.bytes_of_code for m in modules))
                glimpse = thin.glimpse(modules)
            how = legality.merge_for(job.goal(NAME, how), stages, glimpse)
            if apart:
                how = how._replace(why=f"{how.why}; this is one of several groups: {apart}")
            thin_ones = [n for n, one in enumerate(modules) if one.thin]
            inputs = LinkInputs([one.envelope for one in modules], resolved, thin_ones, digests)
            if how.choice != "whole" and digests:
                from graphpm.tasks.load import summaries  # A small link does not wait for this.

                tags = summaries.ids_of([one.source_file for one in modules])
                known = summaries.in_cache(job, digests, tags) if run.scheduler.is_local else ()
                inputs = inputs._replace(tags=tags, summarized=frozenset(known))
            output, log = run.module(ModuleInput.merged(inputs, how), job)
            # A hit would repeat the warning, and the key has none of the inputs' names.
            is_named = any(one.name in text for text in log.warnings for one in modules)
            return replace(output, reusable=output.reusable and not is_named), log

        return run.look_up(NAME, job, (asked, resolved, digests), compute)

    def _merge_settings(self, group: Sequence[Chosen]) -> MergeSettings:
        config, linked_as = self.settings.config, self.settings.linked_as
        return MergeSettings(
            config["level"],
            config["whole_program_visibility"],
            config["validate_type_infos"],
            config["all_have_type_infos"],
            keep_value_names=bool(self.settings.temps),
            has_thin=bool(linked_as) and any(one.thin for one in group),
            relocatable=linked_as == "relocatable",
            thin=any(module.thin for module in self._modules),
        )

    def _write_beside(self, built: ProgramCode) -> None:
        """The files that lld leaves to its LTO."""
        files = {Path(name): data for one in built.outputs for name, data in one.dwo.items()}
        for folder in {path.parent for path in files}:
            with blame(folder):
                folder.mkdir(parents=True, exist_ok=True)
        write_files(files | temps.of_code(self.settings, built.outputs))
        # An earlier link may have had more. clang and Cargo give each output a folder of this kind.
        folder = Path(built.job.target.dwo).parent
        if self._modules and folder.name.endswith(("-dwo", "_dwo")):
            with blame(folder):
                for path in set(folder.glob("*.dwo")) - files.keys():
                    if re.fullmatch(r"(\d+-)?\d+", path.stem):
                        path.unlink()


def _headline(said: str) -> str:
    """The first error among lld's messages, which may be in colour."""
    lines = re.sub(r"\x1b\[[\d;]*m", "", said).splitlines()
    errors = (line for line in lines if not re.match(r"(ld\.lld: warning: |>>>|$)", line))
    return next(errors, lines[0]).removeprefix("ld.lld: error: ")


def _add_cpu(span: Span, of_lld: float) -> None:
    """lld has threads of its own, so it never counts for more than the time that has passed."""
    span.cpu_seconds = min(span.seconds, length(span) + of_lld)


def _for_group(job: Job, number: int) -> Job:
    dwo = job.target.dwo
    if not (dwo and number):
        return job
    return replace(job, target=job.target._replace(dwo=str(Path(dwo).with_name(f"{number}-0.dwo"))))
