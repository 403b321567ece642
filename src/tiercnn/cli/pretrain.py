"""`tiercnn pretrain`."""

import time

from tiercnn.cli import training_flags as flags
from tiercnn.cli.options import RawText, Threads, check_output, reads_data
from tiercnn.readers import ReadOptions, raw_texts, wordnet_files
from tiercnn.reports.notices import progress_bar
from tiercnn.scratch import scratch_file


@reads_data
@flags.has_settings("task", "tiers", "sentence_tier", "class_weight", "teacher")
def pretrain(
    *,
    sources: RawText,
    output: flags.ModelOutput,
    threads: Threads = None,
    chosen: flags.Chosen,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    work_dir: flags.WorkDir = None,
    reading: ReadOptions,
) -> None:
    """Train a sentence tier on raw text, by telling real sentences from corrupted ones."""
    began = time.monotonic()
    check_output(output, [*sources, *chosen.files])

    import numpy as np

    from tiercnn.settings.resolve import requested_settings
    from tiercnn.text.corpus import TextSpool
    from tiercnn.text.inputs import text_key
    from tiercnn.training.workflows.fit import train
    from tiercnn.training.workflows.pretraining import real_and_corrupted, sentences_of
    from tiercnn.training.workflows.run import Run

    settings = requested_settings(chosen.settings, pretraining=True)
    with (
        flags.held_work_folder(work_dir or flags.beside(output), resume, overwrite) as work,
        scratch_file(work.path) as real_file,
        scratch_file(work.path) as task_file,
    ):
        sentences, owners = TextSpool(real_file), bytearray()
        for source in sources:
            is_gloss = wordnet_files(source)  # which counts as one sentence
            for text in raw_texts(source, reading):
                parts = [text] if is_gloss else list(sentences_of([text], settings.language))
                owners += text_key(text) * len(parts)
                for part in parts:
                    sentences.append(part)
        examples = real_and_corrupted(
            sentences, np.frombuffer(owners, np.uint64), settings.seed, TextSpool(task_file)
        )
        with progress_bar("Pretraining") as on_step:
            model = train(examples, work.settings_to_resume(settings), Run(threads, work, on_step))
        model.save(output)
    flags.print_summary(model, output, began)
