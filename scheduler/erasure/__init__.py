"""Erasure: a mother who asked to be forgotten stays out of every stored file and every later list.

record.py         OUT/erased/, which knows her by a hash of her id
subject.py        finds the mother whom a typed id means
inputs.py         keeps her out of inputs that still hold her
shared_phones.py  keeps her opt-out or loss in force for other ids on her phone
used_phones.py    keeps her phone from a second call in the week of her erasure
cleaning.py       takes her out of every stored file, again after a restore or a race
contacts.py       drops the names and phones from old lists
rewriting.py      changes a week's files so that they still match their manifests
redaction.py      changes one file
"""
