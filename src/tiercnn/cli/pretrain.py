"""`tiercnn pretrain`."""

import tempfile
import time

from tiercnn.cli import training_flags as flags
from tiercnn.cli.options import RawText, Threads, check_output, reads_data
from tiercnn.readers import ReadOptions, raw_texts, wordnet_files
from tiercnn.reports.notices import progress_bar


@reads_data
def pretrain(
    *,
    sources: RawText,
    output: flags.ModelOutput,
    threads: Threads = None,
    recipe: flags.Recipe = None,
    vectors: flags.Vectors = None,
    variant: flags.Variant = None,
    language: flags.Language = None,
    epochs: flags.Epochs = None,
    seed: flags.Seed = None,
    device: flags.Device = None,
    config: flags.Config = None,
    resume: flags.Resume = False,
    work_dir: flags.WorkDir = None,
    reading: ReadOptions,
) -> None:
    """Train a sentence tier on raw text, by telling real sentences from corrupted ones."""
    began = time.monotonic()
    chosen = flags.chosen_settings(
        config,
        recipe=recipe,
        vectors=vectors,
        variant=variant,
        language=language,
        epochs=epochs,
        seed=seed,
        device=device,
    )
    check_output(output, [*sources, *flags.files_named(config, chosen)])

    from tiercnn.text.corpus import TextSpool
    from tiercnn.training.chosen_settings import pretraining_settings
    from tiercnn.training.pipeline import Run, train
    from tiercnn.training.pretraining import real_and_corrupted, sentences_of

    settings = pretraining_settings(chosen)
    with (
        flags.held_work_folder(work_dir or flags.beside(output), resume) as work,
        tempfile.TemporaryFile(dir=work.path) as real_file,
        tempfile.TemporaryFile(dir=work.path) as task_file,
    ):
        sentences = TextSpool(real_file)
        for source in sources:
            texts = raw_texts(source, reading)  # a gloss counts as one sentence
            for text in texts if wordnet_files(source) else sentences_of(texts, settings.language):
                sentences.append(text)
        examples = real_and_corrupted(sentences, settings.seed, TextSpool(task_file))
        with progress_bar("Pretraining") as on_step:
            model = train(examples, settings, Run(threads, work, on_step))
        model.save(output)
    flags.print_summary(model, output, began)
